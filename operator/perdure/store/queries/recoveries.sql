-- name: tasks
-- Those with a repeat come first, and then those that have not succeeded. A fault counts only if it has cost an attempt.
SELECT task FROM (
    SELECT task, min(seq) AS first, bool_or(type = 'SIDE_EFFECT_STARTED') AS repeats_an_effect,
           min(attempt) FILTER (WHERE type = 'TASK_FAILED') AS doubtful, bool_or(type = 'FAULT_INJECTED') AS has_a_fault,
           bool_or(type IN ('WORKER_LOST', 'TASK_LEASE_EXPIRED')) AS has_a_loss
    FROM perdure.events WHERE run = %(uid)s AND perdure.is_a_setback(type, data) AND seq <= %(at)s GROUP BY task
) setbacks, LATERAL (
    SELECT status, failures, repeats_an_effect OR coalesce(attempt > doubtful, false) AS repeats
    FROM perdure.tasks WHERE (run, name) = (%(uid)s, task) OFFSET 0
) own
WHERE repeats OR has_a_loss OR has_a_fault AND failures > 0
ORDER BY repeats DESC, status NOT IN ('DEAD', 'CANCELLED'), status = 'SUCCEEDED', first OFFSET %(offset)s LIMIT %(limit)s;

-- name: events
-- Without the payloads, outputs and results, which may be large and tell nothing here.
SELECT seq, time, type, task, attempt, CASE
    WHEN type IN ('TASK_SCHEDULED', 'TASK_SUCCEEDED') THEN '{}'
    WHEN type = 'SIDE_EFFECT_RECORDED' THEN '{"key": "", "call": ""}'
    ELSE data
END AS data
FROM unnest(%(tasks)s::text[]) wanted, LATERAL (
    SELECT * FROM perdure.events
    WHERE run = %(uid)s AND task = wanted AND NOT starts_with(type, 'ITERATION') AND type <> 'CHECKPOINT_SAVED'
      AND seq <= %(at)s OFFSET 0
) event
ORDER BY seq;

-- name: lost_attempts
SELECT runs.name AS run, uid AS run_uid, workflow, leases.task, leases.attempt, lost_because AS reason, last_heartbeat,
       (SELECT status FROM perdure.tasks WHERE run = uid AND name = leases.task) AS status
FROM perdure.leases JOIN perdure.runs ON uid = leases.run
WHERE ended_by = 'TASK_LEASE_EXPIRED' AND namespace_uid = %(namespace_uid)s
ORDER BY last_heartbeat DESC OFFSET %(offset)s LIMIT %(limit)s;
