-- name: by_id
SELECT * FROM perdure.dead_letter_views WHERE namespace_uid = %(namespace_uid)s AND id = %(id)s;

-- name: matching
WITH matching AS NOT MATERIALIZED (
    SELECT * FROM perdure.dead_letters letter
    WHERE (%(ids)s::text[] IS NULL OR id = ANY(%(ids)s)) AND coalesce(run = %(uid)s, true)
      AND (%(below)s::text IS NULL OR id IN (
          SELECT below.id FROM perdure.dead_letters top, perdure.letters_below(top.run, top.task) below WHERE top.id = %(below)s
      ))
      AND (%(cause)s::text IS NULL OR perdure.cause_id(cause) = %(cause)s)
      AND coalesce(created_at >= %(since)s, true) AND coalesce(created_at <= %(until)s, true)
      AND (%(phases)s::text[] IS NULL OR (SELECT phase FROM perdure.runs WHERE uid = run) = ANY(%(phases)s))
      AND (%(name)s = '' AND %(terms)s::text[] = '{}' AND %(labels)s::jsonpath IS NULL OR (
          SELECT perdure.matches(entry.*, %(name)s, %(terms)s, %(labels)s) FROM perdure.run_index entry WHERE run = letter.run
      ))
)

-- name: page
-- The pending ones have an index of their own.
SELECT letter.* FROM (
    (SELECT id FROM matching WHERE %(status)s::text = 'PENDING' AND status = 'PENDING'
       AND namespace_uid = %(namespace_uid)s AND number < %(before)s ORDER BY number DESC LIMIT %(limit)s)
    UNION ALL
    (SELECT id FROM matching WHERE %(status)s IS DISTINCT FROM 'PENDING' AND coalesce(status = %(status)s, true)
       AND namespace_uid = %(namespace_uid)s AND number < %(before)s ORDER BY number DESC LIMIT %(limit)s)
) chosen, LATERAL (SELECT * FROM perdure.dead_letter_views WHERE id = chosen.id OFFSET 0) letter;

-- name: outermost
-- A retry of a parent takes on the letters of its children only when it gets to them.
SELECT letter.* FROM (
    SELECT id FROM (
        SELECT * FROM perdure.dead_letters
        WHERE namespace_uid = %(namespace_uid)s AND status = 'PENDING' AND number < %(before)s ORDER BY number DESC OFFSET 0
    ) top
    WHERE CASE WHEN EXISTS (SELECT FROM matching WHERE id = top.id OFFSET 0) THEN true ELSE EXISTS (
        SELECT FROM perdure.letters_below(run, task) below WHERE EXISTS (SELECT FROM matching WHERE id = below.id OFFSET 0)
    ) END AND NOT EXISTS (
        SELECT FROM perdure.letter_above(run) above
        WHERE status = 'PENDING' OR (SELECT finished_at IS NULL FROM perdure.runs WHERE uid = requeued_by)
    )
    LIMIT %(limit)s
) chosen, LATERAL (SELECT * FROM perdure.dead_letter_views WHERE id = chosen.id OFFSET 0) letter;

-- name: below
SELECT top.id AS top, total, letter.* FROM perdure.dead_letters top, LATERAL (
    SELECT id, count(*) OVER () AS total FROM perdure.letters_below(run, task) LIMIT %(limit)s
) below, LATERAL (SELECT * FROM perdure.dead_letter_views WHERE id = below.id OFFSET 0) letter
WHERE top.id = ANY(%(ids)s::text[]);

-- name: count_pending
SELECT count(*) FROM matching WHERE namespace_uid = ANY(%(namespace_uids)s::text[]) AND status = 'PENDING';

-- name: causes
SELECT perdure.cause_id(cause) AS cause, cause AS error, count(*), count(*) FILTER (WHERE outcome_unknown) AS in_doubt,
       array_agg(DISTINCT regexp_replace(task, '\[\d*\]', '', 'g')) AS steps, min(created_at) AS first_at,
       max(created_at) AS last_at
FROM matching WHERE namespace_uid = ANY(%(namespace_uids)s::text[]) AND status = 'PENDING'
GROUP BY matching.cause ORDER BY count DESC, error OFFSET %(offset)s LIMIT %(limit)s;

-- name: pending_in
SELECT * FROM perdure.dead_letter_views
WHERE run_uid = %(uid)s AND task >= %(first)s AND task < %(beyond)s AND status = 'PENDING' ORDER BY number;

-- name: discard
-- Giving up on a child's work is no reason to give up on cleaning up after it, or on knowing whether it happened.
WITH chosen AS (
    UPDATE perdure.dead_letters SET status = 'DISCARDED', actor = %(actor)s
    WHERE namespace_uid = %(namespace_uid)s AND id = %(id)s AND status = 'PENDING' RETURNING *
), below AS (
    UPDATE perdure.dead_letters SET status = 'DISCARDED', actor = %(actor)s
    WHERE status = 'PENDING' AND id = ANY(ARRAY(
        SELECT below.id FROM chosen, perdure.letters_below(run, task) below
        WHERE perdure.stage_of(below.*) = 'steps' AND (chosen.outcome_unknown OR NOT below.outcome_unknown)
    ))
    RETURNING id
)
SELECT id FROM chosen UNION ALL SELECT id FROM below;

-- name: hopeless_above
-- Unless the child has ended for another reason, or has more that could be retried.
SELECT above.id
FROM perdure.dead_letters letter JOIN perdure.runs ON uid = run, perdure.letter_above(run) above
WHERE letter.id = %(id)s AND above.status = 'PENDING' AND perdure.stage_of(letter.*) = 'steps' AND phase <> 'SUCCEEDED'
  AND (letter.outcome_unknown OR NOT interrupted) AND NOT EXISTS (
      SELECT FROM perdure.letters_of_children(above.run, above.task) other WHERE perdure.stage_of(other.*) = 'steps'
  );

-- name: surroundings
SELECT tasks.status = 'SUCCEEDED' AS loop_succeeded, iterations.status = 'SUCCEEDED' AS iteration_succeeded
FROM perdure.tasks, perdure.iterations
WHERE tasks.run = %(uid)s AND tasks.name = %(loop)s
  AND iterations.run = %(uid)s AND iterations.loop = %(loop)s AND iterations.index = %(index)s;

-- name: place
SELECT run, seq FROM perdure.dead_letters WHERE id = %(id)s;

-- name: history
-- Only the part of the journal between the task's scheduling and its death is searched.
SELECT events.* FROM perdure.dead_letters letter
JOIN perdure.tasks ON (tasks.run, tasks.name) = (letter.run, letter.task COLLATE "default")
JOIN perdure.events ON events.run = letter.run AND events.seq BETWEEN coalesce(payload_seq, letter.seq - 1) AND letter.seq
WHERE letter.id = %(id)s AND events.task = tasks.name AND type IN ('TASK_FAILED', 'WORKER_LOST')
ORDER BY events.seq DESC LIMIT %(limit)s;

-- name: late_report
SELECT attempt, late_report AS report FROM perdure.leases
WHERE run = %(uid)s AND task = %(task)s AND late_report IS NOT NULL ORDER BY attempt DESC LIMIT 1;

-- name: in_doubt
SELECT FROM perdure.dead_letters WHERE run = %(uid)s AND outcome_unknown AND status <> 'DISCARDED' LIMIT 1;

-- name: pending_below
WITH RECURSIVE below AS (
    SELECT unnest(%(runs)s::text[]) AS uid
    UNION
    SELECT later.uid FROM below JOIN perdure.children ON run = below.uid, perdure.with_its_retries(child) later
)
SELECT id, task FROM below JOIN perdure.dead_letters ON run = uid AND status = 'PENDING';

-- name: namespaces
SELECT namespace_uid, (SELECT namespace FROM perdure.runs WHERE namespace_uid = own.namespace_uid LIMIT 1)
FROM perdure.dead_letters own WHERE status = 'PENDING' GROUP BY namespace_uid;
