-- name: latest_events
WITH chosen AS (
    (SELECT seq FROM perdure.events
     WHERE cardinality(%(tasks)s::text[]) = 0 AND run = %(uid)s AND seq < %(before)s
       AND coalesce(starts_with(type, 'SIDE_EFFECT') = %(effects)s, true) AND coalesce(type = ANY(%(types)s::text[]), true)
       AND (%(attempt)s::integer IS NULL OR attempt = %(attempt)s)
     ORDER BY seq DESC LIMIT %(limit)s)
    UNION ALL
    (SELECT seq FROM unnest(%(tasks)s::text[]) wanted, LATERAL (
        SELECT seq FROM perdure.events
        WHERE run = %(uid)s AND task = wanted AND NOT starts_with(type, 'ITERATION') AND seq < %(before)s
          AND coalesce(starts_with(type, 'SIDE_EFFECT') = %(effects)s, true) AND coalesce(type = ANY(%(types)s::text[]), true)
          AND (%(attempt)s::integer IS NULL OR attempt = %(attempt)s)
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
SELECT name, status, attempts, inherited, error, signal, due_at, child, progress, holdup, child_facts, is_cached, actor,
       step_progress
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

-- name: iterations
SELECT * FROM perdure.iterations
WHERE (run, loop) = (%(uid)s, %(loop)s) AND index > %(after)s AND coalesce(status = %(status)s, true)
ORDER BY index LIMIT %(limit)s;

-- name: iterations_at
SELECT * FROM (
    SELECT index, coalesce(max(status), CASE
               WHEN NOT bool_or(type = 'ITERATION_PASSED') THEN 'RUNNING'
               WHEN max(error) IS NULL THEN 'SUCCEEDED' ELSE 'FAILED'
           END) AS status,
           (array_agg(error ORDER BY seq) FILTER (WHERE error IS NOT NULL))[1] AS error
    FROM perdure.events, json_to_record(perdure.readable(data)) told (index integer, status text, error text)
    WHERE (run, task) = (%(uid)s, %(loop)s) AND seq <= %(at)s AND starts_with(type, 'ITERATION')
    GROUP BY index
) iteration
WHERE index > %(after)s AND coalesce(status = %(status)s, true) ORDER BY index LIMIT %(limit)s;

-- name: holdups
SELECT runs.name AS run, uid AS run_uid, task.name AS task, task.ready_at AS since,
       task.name, status, task.error, signal, due_at, child, progress, holdup, child_facts, is_cached, actor
FROM perdure.runs JOIN perdure.task_facts task ON task.run = uid
WHERE namespace_uid = %(namespace_uid)s AND phase IN ('QUEUED', 'RUNNING') AND driver IS NOT NULL
  AND status IN ('READY', 'WAITING') AND CASE status WHEN 'WAITING' THEN signal IS NOT NULL ELSE holdup IS NOT NULL END
ORDER BY since, uid, task.position OFFSET %(offset)s LIMIT %(limit)s;
