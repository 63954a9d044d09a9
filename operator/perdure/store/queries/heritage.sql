-- name: of_tasks
-- For each task, the latest run that got anywhere with it. The names within a loop NAME sort from NAME[ to NAME\.
SELECT task.*, runs.phase = 'SUCCEEDED' AS run_succeeded, EXISTS (
    SELECT FROM perdure.dead_letters letter
    WHERE letter.run = task.run AND requeued_by = ANY(%(uid)s::text || %(lineage)s::text[])
      AND letter.task >= (CASE WHEN progress IS NULL THEN task.name ELSE task.name || '[' END)
      AND letter.task <= (CASE WHEN progress IS NULL THEN task.name ELSE task.name || chr(92) END)
) AS is_retried
FROM unnest(%(tasks)s::text[]) wanted (name),
     LATERAL (
         SELECT found.*
         FROM unnest(%(lineage)s::text[]) WITH ORDINALITY earlier (uid, age),
              LATERAL (SELECT * FROM perdure.tasks WHERE run = earlier.uid AND name = wanted.name OFFSET 0) found
         WHERE status <> 'CANCELLED' OR payload_seq IS NOT NULL
         ORDER BY age LIMIT 1
     ) task
JOIN perdure.runs ON runs.uid = task.run;

-- name: of_iteration
-- The names within an iteration NAME sort from NAME. to NAME/.
SELECT iteration.*, runs.phase = 'SUCCEEDED' AS run_succeeded, EXISTS (
    SELECT FROM perdure.dead_letters letter
    WHERE letter.run = iteration.run AND requeued_by = ANY(%(uid)s::text || %(lineage)s::text[])
      AND letter.task > iteration.name || '.' AND letter.task < iteration.name || '/'
) AS is_retried
FROM unnest(%(lineage)s::text[]) WITH ORDINALITY earlier (uid, age),
     LATERAL (
         SELECT * FROM perdure.iterations WHERE run = earlier.uid AND loop = %(loop)s AND index = %(index)s OFFSET 0
     ) iteration
JOIN perdure.runs ON runs.uid = iteration.run
WHERE iteration.status <> 'CANCELLED'
ORDER BY age LIMIT 1;

-- name: signal
SELECT run, seq FROM perdure.signals WHERE run = ANY(%(lineage)s::text[]) AND name = %(name)s
ORDER BY array_position(%(lineage)s::text[], run) LIMIT 1;
