-- name: create
-- A resumed run and its claim on dead letters are made together. Of two that want a letter, the second finds none.
WITH letters AS (
    SELECT id FROM perdure.dead_letters
    WHERE run = %(resumes)s AND task >= %(first)s AND task < %(beyond)s AND status = 'PENDING'
    ORDER BY task FOR UPDATE
), run AS (
    INSERT INTO perdure.runs (
        uid, namespace, name, workflow, format, created_at, seq, phase, counts, interrupted, is_in_finally, is_deleted,
        scenario, namespace_uid, driver, origin, origin_key, resumes
    )
    SELECT uid, namespace, name, workflow, format, created_at, seq, phase, counts, interrupted, is_in_finally, is_deleted,
           scenario, %(namespace_uid)s, %(driver)s, %(origin)s::json, %(origin_key)s, %(resumes)s
    FROM json_populate_record(NULL::perdure.runs, %(run)s::json)
    WHERE (SELECT count(*) FROM letters) >= %(least_letters)s
    ON CONFLICT DO NOTHING
    RETURNING uid, created_at
), requeued AS (
    UPDATE perdure.dead_letters SET status = 'REQUEUED', requeued_by = run.uid
    FROM run, letters WHERE dead_letters.id = letters.id
), verdict AS (
    INSERT INTO perdure.verdicts (run, seed) SELECT uid, %(seed)s FROM run WHERE %(seed)s::bigint IS NOT NULL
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
        is_in_finally = new.is_in_finally, is_deleted = new.is_deleted, deadline = new.deadline,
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
        launch = excluded.launch, worker = excluded.worker, error = excluded.error, source = excluded.source,
        payload_seq = excluded.payload_seq, output_seq = excluded.output_seq, ready_at = excluded.ready_at,
        started_at = excluded.started_at, finished_at = excluded.finished_at, due_at = excluded.due_at,
        silent_since = excluded.silent_since, signal = excluded.signal, progress = excluded.progress
    RETURNING run, name, status
), iterations AS (
    INSERT INTO perdure.iterations
    SELECT iteration.* FROM run, json_populate_recordset(NULL::perdure.iterations, %(iterations)s::json) iteration
    ON CONFLICT (run, loop, index) DO UPDATE
    SET status = excluded.status, error = excluded.error, output_seq = excluded.output_seq, output_of = excluded.output_of
), signals AS (
    INSERT INTO perdure.signals SELECT uid, key, value::bigint FROM run, json_each_text(%(signals)s::json)
), effects AS (
    INSERT INTO perdure.effects
    SELECT effect.* FROM run, json_populate_recordset(NULL::perdure.effects, %(effects)s::json) effect
    ON CONFLICT (run, task, key) DO UPDATE
    SET call = excluded.call, source = excluded.source, result_seq = excluded.result_seq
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
SELECT seq, format, driver, wake_at, perdure.now() FROM perdure.runs WHERE uid = %(uid)s;

-- name: set_alarm
UPDATE perdure.runs SET wake_at = %(wake_at)s WHERE uid = %(uid)s AND seq = %(after)s RETURNING uid;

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
SELECT seq, time, type, task, attempt, data, octet_length(data::text) AS size
FROM perdure.events WHERE run = %(uid)s AND seq = %(seq)s;

-- name: time_at
SELECT time FROM perdure.events WHERE run = %(uid)s AND seq = %(seq)s;
