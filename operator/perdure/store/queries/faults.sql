-- name: of_run
SELECT seq, time, type, task, attempt, data, requested_at, landed_at, released_at, error
FROM perdure.events LEFT JOIN perdure.landings USING (run, seq)
WHERE run = %(uid)s AND type = 'FAULT_INJECTED' AND (%(task)s::text IS NULL OR task = %(task)s)
ORDER BY seq;

-- name: request
INSERT INTO perdure.landings AS landing (run, seq, requested_at, landed_at, released_at)
SELECT %(uid)s, %(seq)s, perdure.now(), at, at FROM (SELECT CASE WHEN %(is_landed)s THEN perdure.now() END AS at) own
ON CONFLICT (run, seq) DO UPDATE
SET released_at = coalesce(landing.released_at, CASE WHEN landing.landed_at IS NOT NULL THEN perdure.now() END)
RETURNING *;

-- name: requested
SELECT run, landings.seq, extract(epoch FROM perdure.now() - requested_at)::float AS age
FROM perdure.landings JOIN perdure.runs ON uid = run
WHERE landed_at IS NULL AND landings.error IS NULL AND driver = %(driver)s AND format <= %(format)s
ORDER BY requested_at LIMIT %(limit)s;

-- name: conclude
UPDATE perdure.landings SET landed_at = CASE WHEN %(error)s::text IS NULL THEN perdure.now() END, error = %(error)s
WHERE run = %(uid)s AND seq = %(seq)s AND landed_at IS NULL AND error IS NULL
RETURNING seq;

-- name: disconnect
SELECT pg_terminate_backend(pid) FROM (
    SELECT pid FROM pg_stat_activity
    WHERE (datname, usename, application_name) = (current_database(), current_user, current_setting('application_name'))
    ORDER BY pid = pg_backend_pid()
) own_last;
