-- name: by_token
SELECT * FROM perdure.leases WHERE token = %(token)s;

-- name: by_request
SELECT * FROM perdure.leases WHERE worker = %(worker)s AND request = %(request)s AND ended_by IS NULL;

-- name: expire_all_of_run
WITH expired AS (
    UPDATE perdure.leases SET lost_because = %(reason)s
    WHERE run = %(uid)s AND ended_by IS NULL AND lost_because IS NULL
    RETURNING worker
)
UPDATE perdure.workers SET status = 'LOST' WHERE id IN (SELECT worker FROM expired);

-- name: expired
SELECT leases.run, leases.task, leases.attempt, lost_because AS reason, leases.last_heartbeat,
       runs.namespace, workers.has_ended,
       CASE WHEN workers.status IN ('LOST', 'STOPPED') THEN workers.name END AS lost_worker
FROM perdure.leases
JOIN perdure.runs ON runs.uid = leases.run
LEFT JOIN perdure.workers ON workers.id = leases.worker
WHERE ended_by IS NULL AND lost_because IS NOT NULL AND runs.driver = %(driver)s AND runs.format <= %(format)s
ORDER BY leases.last_heartbeat LIMIT %(limit)s;

-- name: keep_late_report
UPDATE perdure.leases SET late_report = %(report)s::json WHERE token = %(token)s;

-- name: held_by
SELECT FROM perdure.leases JOIN perdure.workers ON workers.id = leases.worker
WHERE run = %(uid)s AND workers.name = %(worker)s LIMIT 1;
