-- name: latest_events
WITH chosen AS (
    (SELECT seq FROM perdure.events
     WHERE cardinality(%(tasks)s::text[]) = 0 AND run = %(uid)s AND seq < %(before)s
       AND coalesce(starts_with(type, 'SIDE_EFFECT') = %(effects)s, true)
     ORDER BY seq DESC LIMIT %(limit)s)
    UNION ALL
    (SELECT seq FROM unnest(%(tasks)s::text[]) wanted, LATERAL (
        SELECT seq FROM perdure.events
        WHERE run = %(uid)s AND task = wanted AND NOT starts_with(type, 'ITERATION') AND seq < %(before)s
          AND coalesce(starts_with(type, 'SIDE_EFFECT') = %(effects)s, true)
        ORDER BY seq DESC LIMIT %(limit)s
     ) own ORDER BY seq DESC LIMIT %(limit)s)
)
SELECT event.* FROM chosen, LATERAL (
    -- The stored size is known without reading the value.
    SELECT seq, time, type, task, attempt,
           CASE WHEN pg_column_size(data) > %(size)s THEN NULL WHEN octet_length(data::text) <= %(size)s THEN data END AS data
    FROM perdure.events WHERE run = %(uid)s AND seq = chosen.seq OFFSET 0
) event
ORDER BY seq DESC;

-- name: tasks_now
SELECT name, status, attempts, inherited, error, signal, due_at, child, progress, holdup, child_facts, is_cached, actor
FROM perdure.task_facts
WHERE run = %(uid)s AND scope = ANY(%(scopes)s::text[]) ORDER BY position;

-- name: tasks_then
SELECT name, source, progress, latest.type, latest.data, coalesce((
    SELECT max(attempt) FROM perdure.events
    WHERE run = %(uid)s AND task = tasks.name AND NOT starts_with(type, 'ITERATION') AND seq <= %(seq)s
), 0) AS attempts
FROM perdure.tasks LEFT JOIN LATERAL (
    SELECT type, CASE type WHEN 'TASK_INHERITED' THEN data END AS data FROM perdure.events
    WHERE run = %(uid)s AND task = tasks.name AND NOT starts_with(type, 'ITERATION') AND seq <= %(seq)s
      AND type = ANY(%(types)s::text[])
    ORDER BY seq DESC LIMIT 1
) latest ON true
WHERE run = %(uid)s AND scope = ANY(%(scopes)s::text[]) ORDER BY position;

-- name: iterations_then
SELECT task, count(*) FILTER (WHERE type IN ('ITERATION_STARTED', 'ITERATION_INHERITED', 'ITERATION_PASSED')) AS begun,
       count(*) FILTER (WHERE type IN ('ITERATION_FINISHED', 'ITERATION_INHERITED', 'ITERATION_PASSED')) AS done,
       count(*) FILTER (WHERE type IN ('ITERATION_FAILING', 'ITERATION_TIMED_OUT')) AS failed,
       bool_or(type IN ('LOOP_STARTED', 'GROUP_STARTED')) AS is_started
FROM perdure.events WHERE run = %(uid)s AND seq <= %(seq)s AND task = ANY(%(loops)s::text[]) GROUP BY task;

-- name: phase_then
SELECT type FROM (
    SELECT seq, type FROM perdure.events
    WHERE run = %(uid)s AND task IS NULL AND NOT starts_with(type, 'ITERATION') AND type = ANY(%(types)s::text[])
    OFFSET 0
) own WHERE seq <= %(seq)s ORDER BY seq DESC LIMIT 1;

-- name: task_names
SELECT name FROM perdure.tasks
WHERE run = %(uid)s AND position >= %(first)s AND position < %(first)s::bigint + %(limit)s ORDER BY position;

-- name: recoveries
SELECT runs.name AS run, uid AS run_uid, workflow, leases.task, leases.attempt, lost_because AS reason, last_heartbeat,
       (SELECT status FROM perdure.tasks WHERE run = uid AND name = leases.task) AS status,
       (SELECT min(time) FROM perdure.events
        WHERE run = uid AND task = leases.task AND NOT starts_with(type, 'ITERATION')
          AND type = 'TASK_STARTED' AND attempt > leases.attempt) AS restarted_at
FROM perdure.leases JOIN perdure.runs ON uid = leases.run
WHERE ended_by = 'TASK_LEASE_EXPIRED' AND namespace_uid = %(namespace_uid)s
ORDER BY last_heartbeat DESC LIMIT %(limit)s;

-- name: holdups
SELECT runs.name AS run, uid AS run_uid, task.name AS task, task.ready_at AS since,
       task.name, status, task.error, signal, due_at, child, progress, holdup, child_facts, is_cached, actor
FROM perdure.runs JOIN perdure.task_facts task ON task.run = uid
WHERE namespace_uid = %(namespace_uid)s AND phase IN ('QUEUED', 'RUNNING') AND driver IS NOT NULL
  AND status IN ('READY', 'WAITING') AND CASE status WHEN 'WAITING' THEN signal IS NOT NULL ELSE holdup IS NOT NULL END
ORDER BY since LIMIT %(limit)s;
