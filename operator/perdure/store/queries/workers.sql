-- name: enrol_driver
INSERT INTO perdure.drivers (name, heartbeat, ticked_at)
VALUES (%(driver)s, make_interval(secs => %(heartbeat)s), perdure.now())
ON CONFLICT (name) DO UPDATE SET heartbeat = excluded.heartbeat;

-- name: touch_driver
UPDATE perdure.drivers SET heartbeat = heartbeat WHERE name = %(driver)s;

-- name: tick
UPDATE perdure.drivers SET listened = perdure.listened(drivers), ticked_at = greatest(ticked_at, perdure.now())
WHERE name = %(driver)s;

-- name: listened
-- A pooler may send this to a standby that lags, which would look like a restored database. The UPDATE fails there.
WITH writable AS (UPDATE perdure.drivers SET heartbeat = heartbeat WHERE false)
SELECT listened FROM perdure.drivers WHERE name = %(driver)s;

-- name: has_ticked_lately
SELECT 1 FROM perdure.drivers WHERE name = %(driver)s AND ticked_at > perdure.now() - heartbeat * %(lost)s;

-- name: register
INSERT INTO perdure.workers (
    id, driver, namespace, namespace_uid, name, node, pool, status, registered_at, last_heartbeat, heard
)
VALUES (%(id)s, %(driver)s, %(namespace)s, %(namespace_uid)s, %(name)s, %(node)s, %(pool)s, %(status)s,
        perdure.now(), perdure.now(), (SELECT perdure.listened(drivers) FROM perdure.drivers WHERE name = %(driver)s))
ON CONFLICT (id) DO NOTHING;

-- name: by_id
SELECT * FROM perdure.workers WHERE id = %(id)s;

-- name: latest_named
SELECT * FROM perdure.workers WHERE name = %(name)s AND namespace = %(namespace)s ORDER BY registered_at DESC LIMIT 1;

-- name: beat
WITH worker AS (
    UPDATE perdure.workers SET status = 'HEALTHY', last_heartbeat = perdure.now(), heard = perdure.listened(drivers)
    FROM perdure.drivers WHERE drivers.name = driver AND id = %(id)s AND status <> 'STOPPED'
    RETURNING id, last_heartbeat, heard
)
UPDATE perdure.leases SET last_heartbeat = worker.last_heartbeat, heard = worker.heard, progress = %(progress)s::jsonb->token
FROM worker, perdure.runs
WHERE leases.worker = worker.id AND token = ANY(%(tokens)s::text[]) AND ended_by IS NULL AND lost_because IS NULL
  AND runs.uid = leases.run AND runs.driver IS NOT NULL
RETURNING token, perdure.must_stop(runs, leases.task) AS interrupted;

-- name: mark_silent
UPDATE perdure.workers
SET status = CASE WHEN perdure.listened(drivers) - heard >= heartbeat * %(lost)s THEN 'LOST' ELSE 'SUSPECT' END
FROM perdure.drivers
WHERE drivers.name = driver AND driver = %(driver)s AND status IN ('HEALTHY', 'SUSPECT')
  AND perdure.listened(drivers) - heard >= heartbeat * CASE status WHEN 'HEALTHY' THEN %(suspect)s ELSE %(lost)s END;

-- name: expire_leases
-- The check and the verdict are one statement. If a heartbeat holds the row, Postgres waits and checks again.
-- A silent worker's leases wait for the worker's own verdict, so that the journal can name it.
UPDATE perdure.leases SET lost_because = %(reason)s
FROM perdure.workers, perdure.drivers
WHERE workers.id = leases.worker AND drivers.name = workers.driver AND drivers.name = %(driver)s
  AND ended_by IS NULL AND lost_because IS NULL AND workers.status <> 'SUSPECT'
  AND perdure.listened(drivers) - leases.heard >= heartbeat * %(lost)s
RETURNING token;

-- name: is_given_up
SELECT 1 FROM perdure.workers
WHERE id = %(id)s AND status IN ('LOST', 'STOPPED') AND NOT EXISTS (
    SELECT FROM perdure.leases JOIN perdure.runs ON runs.uid = leases.run
    WHERE worker = workers.id AND ended_by IS NULL AND runs.driver IS NOT NULL
);

-- name: end
WITH worker AS (
    UPDATE perdure.workers SET status = CASE status WHEN 'STOPPED' THEN status ELSE %(status)s END, has_ended = true
    WHERE id = %(id)s RETURNING id
)
UPDATE perdure.leases SET lost_because = %(reason)s
FROM worker WHERE leases.worker = worker.id AND ended_by IS NULL AND lost_because IS NULL
RETURNING token;

-- name: silent_nodes
-- A node is cleared as soon as any worker on it is heard from again.
SELECT node, extract(epoch FROM perdure.now() - max(last_heartbeat))::float AS seconds
FROM perdure.workers silent JOIN perdure.drivers ON drivers.name = silent.driver
WHERE driver = %(driver)s AND status IN ('SUSPECT', 'LOST') AND NOT has_ended AND node IS NOT NULL
  AND last_heartbeat > perdure.now() - make_interval(secs => %(seconds)s)
  AND NOT EXISTS (
      SELECT FROM perdure.workers
      WHERE driver = silent.driver AND node = silent.node AND last_heartbeat > silent.last_heartbeat + 2 * heartbeat
  )
GROUP BY node;

-- name: page
-- Nobody judges the workers of a local command that was killed, so their age speaks for them.
SELECT id, workers.name, pool, node, registered_at, last_heartbeat,
       CASE WHEN status <> 'STOPPED' AND greatest(ticked_at, last_heartbeat) < perdure.now() - heartbeat * %(lost)s
            THEN 'LOST' ELSE status END AS status,
       (SELECT coalesce(json_agg(json_build_object('run', runs.name, 'task', task, 'attempt', attempt)), '[]')
        FROM perdure.leases JOIN perdure.runs ON runs.uid = leases.run
        WHERE leases.worker = workers.id AND ended_by IS NULL) AS leases,
       (SELECT coalesce(json_agg(json_build_object('run', runs.name, 'task', task, 'attempt', attempt)), '[]')
        FROM perdure.leases JOIN perdure.runs ON runs.uid = leases.run
        WHERE ended_by = 'TASK_LEASE_EXPIRED' AND leases.last_heartbeat >= registered_at AND leases.worker = workers.id)
           AS lost_leases
FROM perdure.workers JOIN perdure.drivers ON drivers.name = workers.driver
WHERE namespace_uid = %(namespace_uid)s AND (
    %(after)s::text IS NULL
    OR (registered_at, id) < (
        SELECT registered_at, id FROM perdure.workers WHERE id = %(after)s AND namespace_uid = %(namespace_uid)s
    )
)
ORDER BY registered_at DESC, id DESC LIMIT %(limit)s;

-- name: forget
WITH forgotten AS (
    DELETE FROM perdure.workers
    WHERE last_heartbeat < perdure.now() - make_interval(secs => %(seconds)s)
      AND (status IN ('LOST', 'STOPPED') OR driver <> %(driver)s)
      AND NOT EXISTS (SELECT FROM perdure.leases WHERE worker = workers.id AND ended_by IS NULL)
)
DELETE FROM perdure.drivers
WHERE name <> %(driver)s AND ticked_at < perdure.now() - make_interval(secs => %(seconds)s)
  AND NOT EXISTS (SELECT FROM perdure.workers WHERE driver = drivers.name)
  AND NOT EXISTS (SELECT FROM perdure.runs WHERE driver = drivers.name AND finished_at IS NULL);

-- name: is_heard_on
SELECT 1 FROM perdure.workers JOIN perdure.drivers ON drivers.name = workers.driver
WHERE driver = %(driver)s AND node = %(node)s AND status IN ('HEALTHY', 'STOPPED')
  AND last_heartbeat > perdure.now() - heartbeat * %(suspect)s
LIMIT 1;
