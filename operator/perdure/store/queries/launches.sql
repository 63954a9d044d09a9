-- name: by_name
SELECT launches.*, namespace_uid, tasks.status IN ('PENDING', 'READY') AS is_unclaimed, %(is_twin)s AS is_twin
FROM perdure.launches
JOIN perdure.runs ON runs.uid = launches.run
JOIN perdure.tasks ON (tasks.run, tasks.name) = (launches.run, launches.task)
WHERE launches.name = %(name)s AND is_ahead = %(is_ahead)s AND (NOT %(is_twin)s OR runs.scenario IS NOT NULL)
  AND runs.namespace = %(namespace)s AND runs.driver = %(driver)s;

-- name: unclaimed
SELECT launches.*, namespace_uid, true AS is_unclaimed FROM perdure.launches, LATERAL (
    SELECT namespace_uid FROM perdure.runs JOIN perdure.tasks ON (tasks.run, tasks.name) = (uid, launches.task)
    WHERE uid = launches.run AND format <= %(format)s AND status = 'READY' OFFSET 0
) run
WHERE driver = %(driver)s AND is_created AND not_before <= perdure.now() - make_interval(secs => %(seconds)s)
ORDER BY not_before LIMIT %(limit)s;

-- name: next
-- Namespaces take turns: the one with the fewest workers goes first. It skips through the index from one to the next,
-- and reads only the head of each queue. An agent that waits for a tool does not count, or agents could use up the room
-- that their tools need.
WITH RECURSIVE queues AS (
    SELECT min(namespace) AS namespace FROM perdure.launches WHERE driver = %(driver)s AND is_ready AND NOT is_created
    UNION ALL
    SELECT (
        SELECT min(namespace) FROM perdure.launches
        WHERE driver = %(driver)s AND is_ready AND NOT is_created AND namespace > queues.namespace
    ) FROM queues WHERE namespace IS NOT NULL
), created AS (
    SELECT namespace, count(*) FILTER (WHERE is_ready) AS at_work, count(*) FILTER (WHERE NOT is_ready) AS ahead
    FROM perdure.launches
    WHERE driver = %(driver)s AND is_created AND NOT EXISTS (
        SELECT FROM perdure.children WHERE run = launches.run AND task = launches.task AND NOT is_settled OFFSET 0
    )
    GROUP BY namespace
), heads AS (
    SELECT head.*, ahead, coalesce(at_work, 0) + row_number() OVER (PARTITION BY head.namespace ORDER BY not_before, id) AS place
    FROM queues LEFT JOIN created USING (namespace), LATERAL (
        SELECT launches.*, namespace_uid FROM perdure.launches, LATERAL (
            SELECT namespace_uid FROM perdure.runs JOIN perdure.tasks ON (tasks.run, tasks.name) = (uid, launches.task)
            WHERE uid = launches.run AND format <= %(format)s AND status = 'READY' OFFSET 0
        ) run
        WHERE driver = %(driver)s AND namespace = queues.namespace AND is_ready AND NOT is_created
          AND not_before <= perdure.now()
        ORDER BY not_before, id LIMIT %(limit)s
    ) head
), totals AS (
    SELECT coalesce(sum(at_work), 0) AS at_work, coalesce(sum(ahead), 0) AS ahead FROM created
)
SELECT heads.*, true AS is_unclaimed, totals.ahead > 0 AND (
    place + coalesce(heads.ahead, 0) > %(per_namespace)s
    OR row_number() OVER (ORDER BY place, not_before) + at_work + totals.ahead > %(in_all)s
) AS needs_room
FROM heads, totals WHERE place <= %(per_namespace)s
ORDER BY place, not_before LIMIT least(%(limit)s, greatest(0, %(in_all)s - (SELECT at_work FROM totals)));

-- name: next_ahead
-- Only while half of the room is free, and no ready task of the namespace is waiting for its own worker.
SELECT launch.*, (SELECT namespace_uid FROM perdure.runs WHERE uid = run), true AS is_unclaimed FROM perdure.launches launch
WHERE driver = %(driver)s AND is_ahead AND NOT is_ready AND NOT is_created AND not_before > perdure.now() - %(patience)s
  AND (SELECT format <= %(format)s AND NOT is_paused FROM perdure.runs WHERE uid = run)
  AND NOT EXISTS (
      SELECT FROM perdure.launches
      WHERE (driver, namespace) = (launch.driver, launch.namespace) AND is_ready AND NOT is_created OFFSET 0
  )
  AND (
      SELECT count(*) < %(per_namespace)s / 2 AND count(waiting_for) = 0 FROM perdure.launches
      WHERE (driver, namespace) = (launch.driver, launch.namespace) AND is_created
  )
ORDER BY not_before LIMIT least(%(limit)s, %(per_namespace)s / 2, greatest(
    0, %(in_all)s / 2 - (SELECT count(*) FROM perdure.launches WHERE driver = %(driver)s AND is_created)
));

-- name: still_ahead
SELECT name FROM perdure.launches WHERE name = ANY(%(names)s::text[]) AND driver = %(driver)s AND is_ahead AND NOT is_ready;

-- name: dismiss_ahead
-- The lock keeps each task from becoming ready meanwhile, so none of these workers can ever be given a lease. It waits
-- for no lock, since an append takes several in any order.
UPDATE perdure.launches SET is_ahead = false, is_created = false WHERE name = ANY(ARRAY(
    SELECT name FROM perdure.launches
    WHERE driver = %(driver)s AND is_ahead AND NOT is_ready AND is_created AND not_before <= perdure.now() - %(age)s
      AND coalesce(namespace = %(namespace)s, true)
    FOR UPDATE SKIP LOCKED
))
RETURNING namespace, name || %(suffix)s AS name;

-- name: update
WITH old AS (
    SELECT name, waiting_for FROM perdure.launches WHERE name = %(name)s
), changed AS (
    UPDATE perdure.launches
    SET is_created = %(is_created)s, is_ahead = is_ahead AND %(is_created)s, waiting_for = %(waiting_for)s,
        not_before = perdure.now() + make_interval(secs => %(pause)s)
    FROM old WHERE launches.name = old.name AND is_ahead = %(is_ahead)s
    RETURNING run, launches.waiting_for IS DISTINCT FROM old.waiting_for AS is_news
)
SELECT run FROM changed WHERE is_news;

-- name: touch_run
UPDATE perdure.runs SET revision = revision + 1 WHERE uid = %(uid)s;
