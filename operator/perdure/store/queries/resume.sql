-- name: earlier_tasks
-- For each task, the latest run that got anywhere with it. The names within a loop NAME sort from NAME[ to NAME\, and
-- those of a group's first try from NAME. to NAME/.
SELECT task.*, runs.phase = 'SUCCEEDED' AS run_succeeded, EXISTS (
    SELECT FROM perdure.dead_letters letter
    WHERE letter.run = coalesce(task.source, task.run) AND requeued_by = ANY(%(uid)s::text || %(lineage)s::text[])
      AND letter.task BETWEEN task.name AND (CASE WHEN progress IS NULL THEN task.name ELSE task.name || chr(92) END)
      AND (letter.task = task.name
           OR substr(letter.task, length(task.name) + 1, 1) IN ('[', '.') AND letter.task NOT LIKE '%%/undo')
) AS is_retried
FROM unnest(%(tasks)s::text[]) wanted (name),
     LATERAL (
         SELECT found.*
         FROM unnest(%(lineage)s::text[]) WITH ORDINALITY earlier (uid, age),
              LATERAL (SELECT * FROM perdure.tasks WHERE run = earlier.uid AND name = wanted.name OFFSET 0) found
         WHERE status <> 'CANCELLED' OR payload_seq IS NOT NULL
         ORDER BY age LIMIT 1
     ) task
JOIN perdure.runs ON runs.uid = coalesce(task.source, task.run);

-- name: outcome
-- The latest run that got anywhere with the task, and then the run from which that one has inherited it.
SELECT task.*, successes.*, latest.run AS found_in
FROM (
    SELECT found.run, found.source
    FROM unnest(%(runs)s::text[]) WITH ORDINALITY earlier (uid, age),
         LATERAL (SELECT * FROM perdure.tasks WHERE run = earlier.uid AND name = %(name)s OFFSET 0) found
    WHERE status <> 'CANCELLED' OR payload_seq IS NOT NULL
    ORDER BY age LIMIT 1
) latest,
LATERAL (SELECT * FROM perdure.tasks WHERE run = coalesce(latest.source, latest.run) AND name = %(name)s OFFSET 0) task,
LATERAL (
    -- The runs that have succeeded since, each with how the iterations around the task stood in it.
    SELECT count(*) > 0 AS run_succeeded, coalesce(bool_or(NOT EXISTS (
        SELECT FROM unnest(%(loops)s::text[], %(indices)s::bigint[]) around (loop, index), LATERAL (
            SELECT found.status
            FROM unnest((%(runs)s::text[])[since.age:]) WITH ORDINALITY earlier (uid, age),
                 LATERAL (
                     SELECT status FROM perdure.iterations
                     WHERE run = earlier.uid AND loop = around.loop AND index = around.index OFFSET 0
                 ) found
            ORDER BY earlier.age LIMIT 1
        ) iteration
        WHERE iteration.status <> 'SUCCEEDED'
    )), false) AS is_settled
    FROM unnest((%(runs)s::text[])[:array_position(%(runs)s::text[], task.run)]) WITH ORDINALITY since (uid, age)
    WHERE (SELECT phase FROM perdure.runs WHERE uid = since.uid) = 'SUCCEEDED'
) successes;

-- name: earlier_iteration
-- The names within an iteration NAME sort from NAME. to NAME/, less the [] of a group's first try.
SELECT iteration.*, runs.phase = 'SUCCEEDED' AS run_succeeded, EXISTS (
    SELECT FROM perdure.dead_letters letter
    WHERE letter.run = iteration.run AND requeued_by = ANY(%(uid)s::text || %(lineage)s::text[])
      AND letter.task > replace(iteration.name, '[]', '') || '.' AND letter.task < replace(iteration.name, '[]', '') || '/'
      AND letter.task NOT LIKE '%%/undo'
) AS is_retried
FROM unnest(%(lineage)s::text[]) WITH ORDINALITY earlier (uid, age),
     LATERAL (
         SELECT * FROM perdure.iterations WHERE run = earlier.uid AND loop = %(loop)s AND index = %(index)s OFFSET 0
     ) iteration
JOIN perdure.runs ON runs.uid = coalesce(iteration.source, iteration.run)
WHERE iteration.status <> 'CANCELLED'
ORDER BY age LIMIT 1;

-- name: last_try
SELECT index FROM perdure.iterations WHERE run = ANY(%(lineage)s::text[]) AND loop = %(group)s ORDER BY index DESC LIMIT 1;

-- name: earlier_signal
SELECT run, seq FROM perdure.signals WHERE run = ANY(%(lineage)s::text[]) AND name = %(name)s
ORDER BY array_position(%(lineage)s::text[], run) LIMIT 1;

-- name: tasks
SELECT name, position, status, coalesce(source, run) AS home, error, signal,
       payload_seq IS NOT NULL AS has_begun, progress IS NOT NULL AS is_a_started_loop
FROM perdure.tasks WHERE run = %(uid)s AND position > %(after)s AND position <= %(after)s::bigint + %(limit)s
ORDER BY position;

-- name: iterations
SELECT name, status, coalesce(source, run) AS home FROM perdure.iterations
WHERE run = %(uid)s AND (status <> 'SUCCEEDED' OR name = ANY(%(known)s::text[]));

-- name: letters
-- A replica of the release before, during an upgrade, says in the task's error alone that the outcome is unknown.
SELECT letter.id, letter.run, letter.task, letter.status, requeued_by, runs.name AS run_name,
       (SELECT name FROM perdure.runs WHERE uid = requeued_by) AS requeued_as,
       outcome_unknown OR (
           SELECT strpos(data::text, '"outcomeUnknown":true') > 0 FROM perdure.events
           WHERE (events.run, events.seq) = (letter.run, letter.seq)
       ) OR requeued_by <> ALL(%(runs)s::text[]) AND EXISTS (
           -- Tolerated failures are retried one by one, so the doubt may have arisen in a run beside these.
           SELECT FROM perdure.with_its_retries(letter.requeued_by) later
           JOIN perdure.dead_letters again ON (again.run, again.task) = (later.uid, letter.task)
           WHERE again.outcome_unknown AND again.status <> 'REQUEUED'
       ) AS outcome_unknown
FROM perdure.dead_letters letter JOIN perdure.runs ON runs.uid = letter.run
WHERE letter.run = ANY(%(runs)s::text[]);

-- name: effects
SELECT run, task, bool_or(result_seq IS NOT NULL) AS has_a_record,
       bool_or(result_seq IS NULL AND on_doubt IS NULL) AS has_an_unmarked_one
FROM perdure.effects WHERE run = ANY(%(runs)s::text[]) GROUP BY run, task;

-- name: children
-- Oldest first. Each is followed to the run that goes on from it, unless it has succeeded.
SELECT request.run, request.task, latest.uid AS child, latest.phase, latest.phase <> 'SUCCEEDED' AND EXISTS (
    WITH RECURSIVE below AS (
        SELECT latest.uid
        UNION
        SELECT later.uid FROM below JOIN perdure.children ON run = below.uid, perdure.with_its_retries(child) later
    )
    SELECT FROM below, LATERAL (SELECT phase, counts FROM perdure.runs WHERE uid = below.uid OFFSET 0) found
    WHERE phase <> 'SUCCEEDED' AND NOT EXISTS (SELECT FROM perdure.runs WHERE resumes = below.uid OFFSET 0) AND (
        counts::jsonb ? 'CANCELLED' OR EXISTS (
            SELECT FROM perdure.tasks
            WHERE run = below.uid AND status = 'DEAD' AND progress['begun'] < progress['size'] OFFSET 0
        )
    )
) AS has_steps_left, EXISTS (
    WITH RECURSIVE below AS (
        SELECT latest.uid WHERE latest.phase <> 'SUCCEEDED'
        UNION
        SELECT later.uid FROM below JOIN perdure.children ON run = below.uid, perdure.with_its_retries(child) later
        WHERE later.phase <> 'SUCCEEDED' AND NOT EXISTS (SELECT FROM perdure.runs WHERE resumes = later.uid OFFSET 0)
    )
    SELECT FROM below WHERE EXISTS (
        SELECT FROM perdure.tasks
        WHERE run = below.uid AND name LIKE '%%/undo' AND status = 'SUCCEEDED' AND progress IS NULL OFFSET 0
    )
) AS has_undone_work, EXISTS (
    WITH RECURSIVE family AS (
        SELECT latest.uid
        UNION
        SELECT next.uid FROM family, LATERAL (
            SELECT child FROM perdure.children WHERE run = family.uid
            UNION ALL SELECT resumes FROM perdure.runs WHERE uid = family.uid
        ) next (uid) WHERE next.uid IS NOT NULL
    )
    SELECT FROM family, LATERAL (SELECT FROM perdure.signals WHERE run = family.uid LIMIT 1) signal
) AS had_a_signal, EXISTS (
    WITH RECURSIVE below AS (
        SELECT uid FROM perdure.with_its_retries(request.child)
        UNION
        SELECT later.uid FROM below JOIN perdure.children ON run = below.uid, perdure.with_its_retries(child) later
    )
    SELECT FROM below WHERE EXISTS (
        SELECT FROM perdure.dead_letters WHERE run = below.uid AND outcome_unknown AND status <> 'REQUEUED' OFFSET 0
    ) OR NOT EXISTS (SELECT FROM perdure.runs WHERE resumes = below.uid OFFSET 0) AND EXISTS (
        -- Format 1 gave such a task no dead letter.
        SELECT FROM perdure.tasks WHERE run = below.uid AND status = 'CANCELLED' AND error = %(cancelled_midway)s OFFSET 0
    )
) AS has_a_doubt
FROM perdure.children request, LATERAL (
    WITH RECURSIVE chain AS (
        SELECT request.child AS uid, (SELECT phase FROM perdure.runs WHERE uid = request.child), 0 AS depth
        UNION ALL
        SELECT later.uid, later.phase, depth + 1 FROM chain, LATERAL (
            SELECT uid, phase FROM perdure.runs WHERE resumes = chain.uid ORDER BY id DESC LIMIT 1
        ) later WHERE chain.phase <> 'SUCCEEDED'
    )
    SELECT uid, phase FROM chain ORDER BY depth DESC LIMIT 1
) latest
WHERE request.run = ANY(%(runs)s::text[]) AND request.child IS NOT NULL
ORDER BY array_position(%(runs)s::text[], request.run) DESC, request.seq;

-- name: signals
SELECT run, name FROM perdure.signals WHERE run = ANY(%(runs)s::text[]);

-- name: failed_in_steps
SELECT uid FROM perdure.runs
WHERE uid = ANY(%(runs)s::text[]) AND phase <> 'SUCCEEDED' AND (
    SELECT starts_with(type, 'RUN_') FROM perdure.events
    WHERE run = uid AND type IN (
        'RUN_FAILING', 'RUN_TIMED_OUT', 'RUN_CANCEL_REQUESTED', 'RUN_DELETED', 'UNDO_STARTED', 'FINALLY_STARTED'
    )
    ORDER BY seq LIMIT 1
);

-- name: ending
-- A failure counts before a cancel, as in the reducer.
SELECT type IN ('RUN_CANCEL_REQUESTED', 'RUN_DELETED') AS is_cancelled, data FROM perdure.events
WHERE run = %(uid)s AND type IN ('RUN_FAILING', 'RUN_TIMED_OUT', 'RUN_CANCEL_REQUESTED', 'RUN_DELETED')
  AND seq < ALL (SELECT seq FROM perdure.events WHERE run = %(uid)s AND type IN ('UNDO_STARTED', 'FINALLY_STARTED'))
ORDER BY is_cancelled, seq LIMIT 1;
