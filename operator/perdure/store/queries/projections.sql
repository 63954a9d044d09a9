-- name: run
SELECT *, CASE WHEN is_in_finally THEN 'finally' WHEN is_undoing THEN 'undo' ELSE 'steps' END AS stage
FROM perdure.runs WHERE uid = %(uid)s;

-- name: task
SELECT * FROM perdure.tasks WHERE run = %(uid)s AND name = %(name)s;

-- name: tasks
SELECT * FROM perdure.tasks WHERE run = %(uid)s ORDER BY position;

-- name: live_tasks
SELECT task.*
FROM (SELECT '' AS name UNION ALL SELECT name FROM perdure.iterations WHERE run = %(uid)s AND status = 'RUNNING') live,
     LATERAL (SELECT * FROM perdure.tasks WHERE run = %(uid)s AND scope = live.name OFFSET 0) task
ORDER BY position;

-- name: iterations
SELECT * FROM perdure.iterations WHERE run = %(uid)s;

-- name: live_iterations
SELECT * FROM perdure.iterations WHERE run = %(uid)s AND status = 'RUNNING';

-- name: signals
SELECT name, seq FROM perdure.signals WHERE run = %(uid)s;

-- name: effects
SELECT * FROM perdure.effects WHERE run = %(uid)s;

-- name: effect
SELECT task, key, call, coalesce(source, nullif(run, %(uid)s)) AS source, result_seq,
       CASE WHEN run = %(uid)s THEN on_doubt END AS on_doubt
FROM perdure.effects
WHERE run = ANY(%(uid)s::text || %(lineage)s::text[]) AND task = %(task)s AND key = %(key)s
ORDER BY run <> %(uid)s, result_seq IS NULL LIMIT 1;

-- name: ended_wait
SELECT name FROM perdure.tasks WHERE run = ANY(%(runs)s::text[]) AND signal = %(signal)s AND status = 'SUCCEEDED' LIMIT 1;

-- name: task_with_an_effect
SELECT task FROM perdure.effects
WHERE run = ANY(%(runs)s::text[]) AND starts_with(task, %(prefix)s)
  AND regexp_replace(task, '\[\d+\]', '', 'g') = ANY(%(paths)s::text[])
ORDER BY task LIMIT 1;
