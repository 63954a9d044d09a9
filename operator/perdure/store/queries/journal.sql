-- name: create
WITH run AS (
    INSERT INTO perdure.runs (
        uid, namespace, name, workflow, format, created_at, seq, phase, counts, interrupted,
        namespace_uid, driver, origin
    )
    SELECT uid, namespace, name, workflow, format, created_at, seq, phase, counts, interrupted,
           %(namespace_uid)s, %(driver)s, %(origin)s::json
    FROM json_populate_record(NULL::perdure.runs, %(run)s::json)
    ON CONFLICT (uid) DO NOTHING
    RETURNING uid, created_at
), event AS (
    INSERT INTO perdure.events (run, seq, time, type, data)
    SELECT uid, 1, created_at, 'RUN_CREATED', %(data)s::json FROM run
), tasks AS (
    INSERT INTO perdure.tasks
    SELECT task.* FROM run, json_populate_recordset(NULL::perdure.tasks, %(tasks)s::json) task
)
SELECT uid FROM run;

-- name: append
-- Everything hangs on `run`, which is empty when someone else appended first. So it is all or nothing.
WITH run AS (
    UPDATE perdure.runs
    SET seq = new.seq, phase = new.phase, counts = new.counts, ending = new.ending, interrupted = new.interrupted,
        error = new.error, started_at = new.started_at, finished_at = new.finished_at,
        wake_at = %(wake_at)s, revision = runs.revision + 1
    FROM json_populate_record(NULL::perdure.runs, %(run)s::json) new
    WHERE runs.uid = %(uid)s AND runs.seq = %(after)s
    RETURNING runs.uid, runs.namespace_uid, runs.driver
), events AS (
    INSERT INTO perdure.events (run, seq, time, type, task, attempt, data)
    SELECT uid, %(after)s + event.number, %(now)s, event.type, event.task, event.attempt, event.data::json
    FROM run, unnest(%(types)s::text[], %(event_tasks)s::text[], %(attempts)s::integer[], %(data)b::text[])
        WITH ORDINALITY event (type, task, attempt, data, number)
    RETURNING run, seq, type, task, attempt
), tasks AS (
    INSERT INTO perdure.tasks
    SELECT task.* FROM run, json_populate_recordset(NULL::perdure.tasks, %(tasks)s::json) task
    ON CONFLICT (run, name) DO UPDATE
    SET status = excluded.status, attempt = excluded.attempt, failures = excluded.failures, losses = excluded.losses,
        launch = excluded.launch, worker = excluded.worker, error = excluded.error,
        payload_seq = excluded.payload_seq, output_seq = excluded.output_seq, ready_at = excluded.ready_at,
        started_at = excluded.started_at, finished_at = excluded.finished_at, due_at = excluded.due_at,
        silent_since = excluded.silent_since
    RETURNING run, name, status
), effects AS (
    INSERT INTO perdure.effects
    SELECT effect.* FROM run, json_populate_recordset(NULL::perdure.effects, %(effects)s::json) effect
    ON CONFLICT (run, task, key) DO UPDATE SET call = excluded.call, result_seq = excluded.result_seq
), dead_letters AS (
    INSERT INTO perdure.dead_letters (id, run, task, seq, namespace_uid, created_at)
    SELECT letter.id, uid, letter.task, letter.seq, run.namespace_uid, %(now)s
    FROM run, json_to_recordset(%(dead_letters)s::json) letter (id text, task text, seq bigint)
), wanted AS (
    SELECT uid, launch.* FROM run, json_to_recordset(%(launches)s::json) launch (name text, task text)
), new_launches AS (
    INSERT INTO perdure.launches (name, run, task, not_before)
    SELECT name, uid, task, %(now)s FROM wanted
    ON CONFLICT (name) DO UPDATE SET waiting_for = NULL WHERE launches.waiting_for IS NOT NULL
), old_launches AS (
    DELETE FROM perdure.launches USING tasks
    WHERE launches.run = tasks.run AND launches.task = tasks.name AND launches.name NOT IN (SELECT name FROM wanted)
), new_leases AS (
    INSERT INTO perdure.leases (token, run, task, attempt, worker, request, last_heartbeat, heard)
    SELECT lease.token, uid, lease.task, lease.attempt, lease.worker, lease.request, %(now)s, perdure.listened(driver)
    FROM run, json_populate_recordset(NULL::perdure.leases, %(leases)s::json) lease
), old_leases AS (
    UPDATE perdure.leases SET ended_by = events.type FROM events
    WHERE (leases.run, leases.task, leases.attempt) = (events.run, events.task, events.attempt)
      AND events.type IN ('TASK_SUCCEEDED', 'TASK_FAILED', 'TASK_CANCELLED', 'TASK_LEASE_EXPIRED')
      AND leases.ended_by IS NULL
)
SELECT uid FROM run;

-- name: head
SELECT seq, format, driver, perdure.now() FROM perdure.runs WHERE uid = %(uid)s;

-- name: read
-- Stops after the event that takes a page past its size, so that a page of large outputs stays small.
SELECT seq, time, type, task, attempt, data
FROM (
    SELECT *, sum(octet_length(data::text)) OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
    FROM perdure.events WHERE run = %(uid)s AND seq > %(after)s AND seq <= %(after)s::bigint + %(limit)s
) page
WHERE coalesce(before, 0) < %(size)s
ORDER BY seq;

-- name: at
SELECT seq, time, type, task, attempt, data FROM perdure.events WHERE run = %(uid)s AND seq = %(seq)s;
