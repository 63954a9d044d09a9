-- name: append
-- The lock makes ids within a run rise in commit order, so a reader that follows by id misses no chunk.
WITH turn AS (
    SELECT pg_advisory_xact_lock(hashtextextended(%(run)s, 0))
), trimmed AS (
    DELETE FROM perdure.logs USING turn
    WHERE run = %(run)s AND task = %(task)s AND attempt = %(attempt)s
      AND position >= %(head)s AND position < %(tail_from)s
)
INSERT INTO perdure.logs (run, task, attempt, position, content)
SELECT %(run)s, %(task)s, %(attempt)s, %(position)s, %(content)s FROM turn
ON CONFLICT DO NOTHING;

-- name: page
SELECT id, task, attempt, content, position - coalesce((
    SELECT position + octet_length(content) FROM perdure.logs earlier
    WHERE (earlier.run, earlier.task, earlier.attempt) = (logs.run, logs.task, logs.attempt)
      AND earlier.position < logs.position
    ORDER BY position DESC LIMIT 1
), 0) AS dropped
FROM perdure.logs
WHERE run = %(run)s AND id > %(after)s
  AND (%(task)s::text IS NULL OR task = %(task)s) AND (%(attempt)s::integer IS NULL OR attempt = %(attempt)s)
ORDER BY id LIMIT %(limit)s;

-- name: before_the_tail
SELECT id FROM perdure.logs
WHERE run = %(run)s AND (%(task)s::text IS NULL OR task = %(task)s) AND (%(attempt)s::integer IS NULL OR attempt = %(attempt)s)
ORDER BY id DESC OFFSET %(chunks)s LIMIT 1;
