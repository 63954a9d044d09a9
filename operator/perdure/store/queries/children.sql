-- name: by_name
SELECT children.*, namespace, namespace_uid FROM perdure.children JOIN perdure.runs ON uid = run
WHERE run = %(uid)s AND children.name = %(name)s;

-- name: of_run
SELECT children.*, namespace, namespace_uid FROM perdure.children JOIN perdure.runs ON uid = run
WHERE run = %(uid)s AND child IS NOT NULL ORDER BY children.seq;

-- name: due
-- Those whose child has to be made or cancelled, or has ended. Each of the four ways to find them has an index, so the
-- children that are simply running cost nothing.
WITH due AS NOT MATERIALIZED (
    SELECT request.*, facts.* FROM perdure.children request, LATERAL (
        SELECT parent.namespace, parent.namespace_uid, is_unwanted, is_urgent, is_ours
        FROM perdure.runs parent
        JOIN perdure.tasks ON (tasks.run, tasks.name) = (request.run, request.task)
        LEFT JOIN perdure.runs child ON child.uid = request.child,
        LATERAL (
            SELECT tasks.finished_at IS NOT NULL OR has_dismissed_its_child AS is_unwanted,
                   perdure.must_stop(parent.*, request.task) AS is_urgent,
                   coalesce(child.parent = request.run AND child.driver IS NOT NULL, false) AS is_ours
        ) derived
        WHERE parent.uid = request.run AND parent.driver = %(driver)s AND parent.format <= %(format)s AND (
            child.uid IS NULL AND (is_unwanted OR coalesce(not_before <= perdure.now(), true))
            OR child.finished_at IS NOT NULL OR is_unwanted AND (
                NOT is_ours OR NOT (child.is_undoing OR child.is_in_finally)
                               AND (child.ending IS NULL OR child.is_paused OR is_urgent AND NOT child.interrupted)
            )
        )
        OFFSET 0
    ) facts
    WHERE NOT is_settled
)
(SELECT * FROM due WHERE child IS NULL AND not_before IS NULL ORDER BY not_before, seq LIMIT %(limit)s)
UNION (SELECT * FROM due WHERE child IS NULL AND not_before <= perdure.now() ORDER BY not_before LIMIT %(limit)s)
UNION (SELECT * FROM due WHERE is_watched ORDER BY run LIMIT %(limit)s)
UNION (
    SELECT due.* FROM perdure.runs ended, LATERAL (SELECT * FROM due WHERE child = ended.uid OFFSET 0) due
    WHERE parent IS NOT NULL AND finished_at IS NOT NULL AND NOT is_collected ORDER BY finished_at LIMIT %(limit)s
)
ORDER BY seq LIMIT %(limit)s;

-- name: answer
UPDATE perdure.children SET child = %(child)s, refusal = %(refusal)s, is_watched = true
WHERE run = %(uid)s AND name = %(name)s AND child IS NULL AND refusal IS NULL;

-- name: postpone
WITH postponed AS (
    UPDATE perdure.children SET holdup = %(holdup)s, not_before = perdure.now() + make_interval(secs => %(seconds)s)
    WHERE run = %(uid)s AND name = %(name)s
)
UPDATE perdure.runs SET revision = revision + 1 WHERE uid = %(uid)s;

-- name: settle
WITH settled AS (UPDATE perdure.children SET is_settled = true WHERE run = %(uid)s AND name = %(name)s RETURNING child)
UPDATE perdure.runs SET is_collected = true WHERE uid = (SELECT child FROM settled) AND parent = %(uid)s;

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
