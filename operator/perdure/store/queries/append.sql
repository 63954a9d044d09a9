-- Parts of one statement, which appends to several journals. Only the parts that have something to write are sent.
-- They all hang on `run`, which lacks each run to which someone else appended first. So a change is all or nothing.
-- Each "= ANY" keeps a lookup by key, whatever the planner makes of the number of changes.

-- name: runs
WITH run AS (
    UPDATE perdure.runs
    SET seq = new.seq, phase = new.phase, counts = new.counts, ending = new.ending, interrupted = new.interrupted,
        concurrency = new.concurrency, is_held = new.is_held, tool_runs = new.tool_runs,
        is_undoing = change.run->>'stage' = 'undo', is_in_finally = change.run->>'stage' = 'finally',
        is_paused = new.is_paused, is_deleted = new.is_deleted, deadline = new.deadline, skipped = new.skipped,
        error = new.error, started_at = new.started_at, finished_at = new.finished_at,
        has_files = runs.has_files OR change.files IS NOT NULL, wake_at = change.wake_at, revision = runs.revision + 1
    FROM json_to_recordset(%(changes)b::text::json) change (
             after bigint, now timestamptz, slack float, wake_at timestamptz, run json, events json, tasks json,
             iterations json, signals json, effects json, dead_letters json, launches json, leases json,
             tickets json, children json, dismissals json, retried_groups json, files text[]
         ),
         json_populate_record(NULL::perdure.runs, change.run) new
    WHERE runs.uid = ANY(%(uids)b::text[]) AND runs.uid = new.uid AND runs.seq = change.after AND runs.driver IS NOT NULL
      AND coalesce(perdure.now() BETWEEN change.now AND change.now + make_interval(secs => change.slack), true)
    RETURNING runs.uid, runs.namespace_uid, runs.driver, change.*
), events AS (
    INSERT INTO perdure.events (run, seq, time, type, task, attempt, data)
    SELECT uid, event.seq, now, event.type, event.task, event.attempt, event.data::json
    FROM run, json_to_recordset(events) event (seq bigint, type text, task text, attempt integer, data text)
    RETURNING run, type, task, attempt
), tasks AS (
    INSERT INTO perdure.tasks
    SELECT task.* FROM run, json_populate_recordset(perdure.task_of(uid, namespace_uid), tasks) task
    ON CONFLICT (run, name) DO UPDATE
    SET status = excluded.status, attempt = excluded.attempt, failures = excluded.failures, losses = excluded.losses,
        launch = excluded.launch, pool = excluded.pool, worker = excluded.worker, error = excluded.error,
        source = excluded.source, payload_seq = excluded.payload_seq, output_seq = excluded.output_seq,
        ready_at = excluded.ready_at, started_at = excluded.started_at, finished_at = excluded.finished_at,
        due_at = excluded.due_at, silent_since = excluded.silent_since, signal = excluded.signal,
        progress = excluded.progress, concurrency = excluded.concurrency, is_held = excluded.is_held,
        cache_key = excluded.cache_key, child = excluded.child,
        has_dismissed_its_child = excluded.has_dismissed_its_child, is_in_doubt = excluded.is_in_doubt,
        parked_effects = excluded.parked_effects, failure_seq = excluded.failure_seq, rate = excluded.rate,
        is_throttled = excluded.is_throttled, actor = excluded.actor, is_interrupted = excluded.is_interrupted,
        files = excluded.files, bounds = excluded.bounds, give_up_at = excluded.give_up_at,
        resources = excluded.resources
    RETURNING run, name
)

-- name: iterations
, iterations AS (
    INSERT INTO perdure.iterations (run, name, loop, index, status, error, output_seq, output_of, source)
    SELECT uid, name, loop, index, status, error, output_seq, output_of, source
    FROM run, json_populate_recordset(NULL::perdure.iterations, iterations)
    ON CONFLICT (run, loop, index) DO UPDATE
    SET status = excluded.status, error = excluded.error, output_seq = excluded.output_seq, output_of = excluded.output_of
)

-- name: signals
, signals AS (
    INSERT INTO perdure.signals SELECT uid, key, value::bigint FROM run, json_each_text(signals)
)

-- name: effects
, effects AS (
    INSERT INTO perdure.effects (run, task, key, call, source, result_seq, on_doubt)
    SELECT uid, task, key, call, source, result_seq, on_doubt
    FROM run, json_populate_recordset(NULL::perdure.effects, effects)
    ON CONFLICT (run, task, key) DO UPDATE
    SET call = excluded.call, source = excluded.source, result_seq = excluded.result_seq, on_doubt = excluded.on_doubt
)

-- name: dead_letters
, dead_letters AS (
    INSERT INTO perdure.dead_letters (id, run, task, seq, namespace_uid, created_at, outcome_unknown, cause)
    SELECT id, uid, task, seq, namespace_uid, now, outcome_unknown, perdure.cause_of(uid, task, error)
    FROM run, json_to_recordset(dead_letters) letter (id text, task text, seq bigint, outcome_unknown boolean, error json)
)

-- name: old_dead_letters
, old_dead_letters AS (
    UPDATE perdure.dead_letters letter SET status = 'DISCARDED', actor = format('(the retry of "%%s")', retried)
    FROM run, json_array_elements_text(retried_groups) retried
    WHERE letter.run = uid AND status = 'PENDING' AND (starts_with(task, retried || '.') OR starts_with(task, retried || '['))
)

-- name: launches
, wanted AS (
    SELECT uid, now, launch.*
    FROM run, json_to_recordset(launches) launch (name text, task text, ready_at timestamptz, is_ready boolean)
), new_launches AS (
    INSERT INTO perdure.launches AS old (name, run, task, not_before, is_ready, is_ahead)
    SELECT name, uid, task, greatest(now, ready_at), is_ready, NOT is_ready FROM wanted
    ON CONFLICT (name) DO UPDATE
    SET waiting_for = NULL, not_before = excluded.not_before, is_ready = true, is_ahead = old.is_ahead AND old.is_created
    WHERE excluded.is_ready AND (old.waiting_for IS NOT NULL OR NOT old.is_ready)
), old_launches AS (
    DELETE FROM perdure.launches WHERE name = ANY(ARRAY(
        SELECT (SELECT name FROM perdure.launches WHERE run = tasks.run AND task = tasks.name) FROM tasks
        EXCEPT SELECT name FROM wanted
    ))
)

-- name: tickets
, claimants AS (
    SELECT uid, namespace_uid, claimant.* FROM run, json_to_recordset(tickets) claimant (
        task text, launch integer, concurrency jsonb, is_wanted boolean, is_held boolean
    )
), new_tickets AS (
    INSERT INTO perdure.tickets (queue, run, task, launch, concurrency, is_patient, is_admitted)
    SELECT concat(namespace_uid, CASE WHEN task = '' OR concurrency ? 'isOfRuns' THEN '/run/' ELSE '/step/' END,
                  concurrency->>'key'),
           uid, task, launch, concurrency, concurrency->>'policy' = 'Queue', NOT is_held
    FROM claimants WHERE is_wanted
    ON CONFLICT (run, task, launch) DO UPDATE SET is_admitted = true WHERE excluded.is_admitted AND NOT tickets.is_admitted
), old_tickets AS (
    DELETE FROM perdure.tickets WHERE id = ANY(ARRAY(
        SELECT old.id FROM claimants, LATERAL (
            SELECT id, launch FROM perdure.tickets WHERE run = uid AND task = claimants.task OFFSET 0
        ) old WHERE NOT is_wanted OR old.launch <> claimants.launch
    ))
)

-- name: children
, children AS (
    INSERT INTO perdure.children (run, name, task, seq, is_watched)
    SELECT uid, name, task, seq, is_watched
    FROM run, json_to_recordset(children) child (name text, task text, seq bigint, is_watched boolean)
    ON CONFLICT DO NOTHING
)

-- name: dismissals
, dismissals AS (
    UPDATE perdure.children SET is_watched = true FROM run, json_array_elements_text(dismissals) dismissed
    WHERE children.run = ANY(%(uids)b::text[]) AND (children.run, task) = (uid, dismissed) AND NOT is_watched
)

-- name: new_leases
, new_leases AS (
    INSERT INTO perdure.leases (token, run, task, attempt, worker, request, last_heartbeat, heard)
    SELECT token, uid, task, attempt, worker, request, now,
           (SELECT perdure.listened(drivers) FROM perdure.drivers WHERE name = driver)
    FROM run, json_to_recordset(leases) lease (token text, task text, attempt integer, worker text, request text)
)

-- name: old_leases
, ending AS (
    SELECT type, (SELECT token FROM perdure.leases WHERE (run, task, attempt) = (events.run, events.task, events.attempt))
    FROM events WHERE type IN ('TASK_SUCCEEDED', 'TASK_FAILED', 'TASK_CANCELLED', 'TASK_LEASE_EXPIRED')
), old_leases AS (
    UPDATE perdure.leases SET ended_by = (SELECT type FROM ending WHERE ending.token = leases.token LIMIT 1)
    WHERE token = ANY(ARRAY(SELECT token FROM ending)) AND coalesce(ended_by, '') = ''
)

-- name: result
SELECT perdure.now(), ARRAY(SELECT uid FROM run) AS appended

-- name: files
, (SELECT count(*) FROM run, perdure.hold_files(uid, namespace_uid, files) WHERE files IS NOT NULL) AS held
