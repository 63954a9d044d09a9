-- name: read
-- It reads only what is unfinished or pending, and skips through the index to each workflow's latest success.
WITH RECURSIVE live AS (
    SELECT uid, namespace, coalesce(workflow, '') AS workflow, phase, counts FROM perdure.runs
    WHERE driver = %(driver)s AND finished_at IS NULL
), at_work AS (
    SELECT namespace, workflow, task.* FROM live, LATERAL (
        SELECT status, pool, ready_at FROM perdure.tasks
        WHERE run = live.uid AND status IN ('READY', 'LEASED', 'RUNNING') AND NOT is_held OFFSET 0
    ) task
), successes AS NOT MATERIALIZED (
    SELECT namespace, workflow, finished_at FROM perdure.runs WHERE phase = 'SUCCEEDED' AND workflow IS NOT NULL
), last_successes AS (
    (SELECT * FROM successes ORDER BY namespace DESC, workflow DESC, finished_at DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM last_successes last, LATERAL (
        SELECT * FROM successes WHERE (namespace, workflow) < (last.namespace, last.workflow)
        ORDER BY namespace DESC, workflow DESC, finished_at DESC LIMIT 1
    ) next
)
SELECT 'runs' AS gauge, ARRAY[namespace, workflow, phase] AS labels, count(*)::float AS value
FROM live GROUP BY 2
UNION ALL
SELECT 'tasks', ARRAY[namespace, workflow, key], sum(value::bigint) FROM live, jsonb_each_text(counts) GROUP BY 2
UNION ALL
SELECT 'workers', ARRAY[namespace, status], count(*) FROM perdure.workers
WHERE driver = %(driver)s AND status <> 'STOPPED' GROUP BY 2
UNION ALL
SELECT 'dead_letters_pending', ARRAY[namespace, coalesce(workflow, '')], sum(letters)
FROM (
    SELECT run, count(*) AS letters FROM perdure.dead_letters
    WHERE status = 'PENDING' AND namespace_uid <> ALL(%(gone)s::text[]) GROUP BY run
) pending, LATERAL (SELECT namespace, workflow FROM perdure.runs WHERE uid = run OFFSET 0) own
GROUP BY 2
UNION ALL
SELECT 'oldest_ready_task_age_seconds', ARRAY[namespace, workflow], extract(epoch FROM perdure.now() - min(ready_at))
FROM at_work WHERE status = 'READY' GROUP BY 2
UNION ALL
SELECT 'pool_tasks', ARRAY[namespace, pool, status], count(*) FROM at_work WHERE pool IS NOT NULL GROUP BY 2
UNION ALL
SELECT 'file_bytes', ARRAY[namespace], sum(bytes) FROM perdure.file_usage WHERE bytes > 0 GROUP BY 2
UNION ALL
SELECT 'last_success_timestamp_seconds', ARRAY[namespace, workflow], extract(epoch FROM finished_at) FROM last_successes;
