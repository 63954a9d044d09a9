-- name: by_name
SELECT children.*, namespace, namespace_uid FROM perdure.children JOIN perdure.runs ON uid = run
WHERE run = %(uid)s AND children.name = %(name)s;

-- name: of_run
SELECT children.*, namespace, namespace_uid FROM perdure.children JOIN perdure.runs ON uid = run
WHERE run = %(uid)s AND child IS NOT NULL ORDER BY children.seq;

-- name: due
-- Those whose child has to be made or cancelled, or has ended.
SELECT request.*, parent.namespace, parent.namespace_uid, is_unwanted, is_urgent, is_ours
FROM perdure.children request
JOIN perdure.runs parent ON parent.uid = request.run
JOIN perdure.tasks ON (tasks.run, tasks.name) = (request.run, request.task)
LEFT JOIN perdure.runs child ON child.uid = request.child,
LATERAL (
    SELECT tasks.finished_at IS NOT NULL OR has_dismissed_its_child AS is_unwanted,
           perdure.must_stop(parent.*, request.task) AS is_urgent,
           coalesce(child.parent = request.run AND child.driver IS NOT NULL, false) AS is_ours
) facts
WHERE NOT is_settled AND parent.driver = %(driver)s AND parent.format <= %(format)s AND (
    child.uid IS NULL AND (is_unwanted OR coalesce(not_before <= perdure.now(), true))
    OR child.finished_at IS NOT NULL OR is_unwanted AND (
        NOT is_ours OR NOT (child.is_undoing OR child.is_in_finally)
                       AND (child.ending IS NULL OR child.is_paused OR is_urgent AND NOT child.interrupted)
    )
)
ORDER BY request.seq LIMIT %(limit)s;

-- name: answer
UPDATE perdure.children SET child = %(child)s, refusal = %(refusal)s
WHERE run = %(uid)s AND name = %(name)s AND child IS NULL AND refusal IS NULL;

-- name: postpone
WITH postponed AS (
    UPDATE perdure.children SET holdup = %(holdup)s, not_before = perdure.now() + make_interval(secs => %(seconds)s)
    WHERE run = %(uid)s AND name = %(name)s
)
UPDATE perdure.runs SET revision = revision + 1 WHERE uid = %(uid)s;

-- name: settle
UPDATE perdure.children SET is_settled = true WHERE run = %(uid)s AND name = %(name)s;

-- name: touch_parents
UPDATE perdure.runs SET revision = revision + 1
WHERE uid IN (SELECT run FROM perdure.children WHERE child = %(uid)s AND NOT is_settled);

-- name: unfinished_below
WITH RECURSIVE below AS (
    SELECT %(uid)s::text AS uid
    UNION ALL
    SELECT runs.uid FROM below
    JOIN perdure.children ON run = below.uid AND NOT is_settled
    JOIN perdure.runs ON runs.uid = child AND parent = below.uid AND finished_at IS NULL
)
SELECT uid FROM below;

-- name: unfinished_above
WITH RECURSIVE above AS (
    SELECT uid, parent, 0 AS height FROM perdure.runs WHERE uid = %(uid)s
    UNION ALL
    SELECT runs.uid, runs.parent, height + 1 FROM above JOIN perdure.runs ON runs.uid = above.parent
    WHERE finished_at IS NULL
)
SELECT uid FROM above ORDER BY height DESC LIMIT 1;
