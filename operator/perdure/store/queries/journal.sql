-- name: create
-- A resumed run and its claim on dead letters are made together. Of two that want a letter, the second finds none.
-- It is the same for a child and its parent's request.
WITH letters AS (
    SELECT id FROM perdure.dead_letters WHERE id = ANY(%(letters)s::text[]) AND status = 'PENDING' ORDER BY id FOR UPDATE
), request AS (
    SELECT run, name FROM perdure.children
    WHERE run = %(parent)s AND name = %(name)s AND child IS NULL AND refusal IS NULL FOR UPDATE
), needed_files AS (
    SELECT sha256 FROM perdure.files WHERE tenant = %(namespace_uid)s AND sha256 = ANY(%(needed_files)s::text[]) FOR KEY SHARE
), files AS (
    SELECT unnest(%(files)s::text[] || %(needed_files)s::text[]) AS sha256
    UNION SELECT sha256 FROM perdure.file_holds WHERE run = %(resumes)s
), run AS (
    INSERT INTO perdure.runs (
        uid, namespace, name, workflow, format, created_at, seq, phase, counts, interrupted, is_in_finally, is_deleted,
        scenario, parent, is_held, namespace_uid, driver, origin, origin_key, resumes, workspace, is_disposable, keep_run,
        keep_journal, keep_files, has_files, wake_at, has_object, published, published_at
    )
    SELECT uid, namespace, name, workflow, format, created_at, seq, phase, counts, interrupted, false, is_deleted,
           scenario, parent, is_held, %(namespace_uid)s, %(driver)s, %(origin)s::json, %(origin_key)s, %(resumes)s,
           %(workspace)s, %(is_disposable)s, %(keep_run)s, %(keep_journal)s, %(keep_files)s,
           EXISTS (SELECT FROM files), CASE WHEN %(is_due)s THEN created_at END, has_object,
           -- With no object to write a status to, it never falls behind.
           CASE WHEN has_object THEN 0 ELSE 2 ^ 62 END,
           -- Its first status goes before those of busy runs, but a stream of new runs must not keep these waiting.
           created_at - interval '10 seconds'
    FROM json_populate_record(NULL::perdure.runs, %(run)s::json)
    WHERE (SELECT count(*) FROM letters) = cardinality(%(letters)s::text[])
      AND (SELECT count(*) FROM needed_files) = cardinality(%(needed_files)s::text[])
      AND (parent IS NULL OR EXISTS (SELECT FROM request))
    ON CONFLICT DO NOTHING
    RETURNING uid, namespace_uid, created_at
), requeued AS (
    UPDATE perdure.dead_letters SET status = 'REQUEUED', requeued_by = run.uid, actor = %(actor)s
    FROM run, letters WHERE dead_letters.id = letters.id
), granted AS (
    UPDATE perdure.children SET child = run.uid FROM run, request WHERE (children.run, children.name) = (request.run, request.name)
), verdict AS (
    INSERT INTO perdure.verdicts (run, seed) SELECT uid, %(seed)s FROM run WHERE %(seed)s::bigint IS NOT NULL
), event AS (
    INSERT INTO perdure.events (run, seq, time, type, data)
    SELECT uid, 1, created_at, 'RUN_CREATED', %(data)s::json FROM run
), tasks AS (
    INSERT INTO perdure.tasks
    SELECT task.* FROM run, json_populate_recordset(perdure.task_of(uid, namespace_uid), %(tasks)s::json) task
)
SELECT uid, ARRAY(SELECT perdure.hold_files(uid, namespace_uid, ARRAY(SELECT sha256 FROM files)) WHERE EXISTS (SELECT FROM files))
FROM run;

-- name: head
SELECT seq, format, driver, wake_at, perdure.now() FROM perdure.runs WHERE uid = %(uid)s;

-- name: set_timer
UPDATE perdure.runs SET wake_at = %(wake_at)s WHERE uid = %(uid)s AND seq = %(after)s RETURNING uid;

-- name: read
-- Stops after the event that takes a page past its size, so that a page of large outputs stays small. To measure an
-- event is to read it, and the LIMIT keeps the window from measuring any beyond that one.
SELECT seq, time, type, task, attempt, data FROM perdure.events
WHERE run = %(uid)s AND seq > %(after)s AND seq <= coalesce((
    SELECT seq FROM (
        SELECT seq, sum(octet_length(data::text)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) AS total
        FROM perdure.events WHERE run = %(uid)s AND seq > %(after)s AND seq <= %(after)s::bigint + %(limit)s
    ) measured WHERE total >= %(size)s ORDER BY seq LIMIT 1
), %(after)s::bigint + %(limit)s)
ORDER BY seq;

-- name: at
SELECT seq, time, type, task, attempt, data, octet_length(data::text) AS size
FROM perdure.events WHERE run = %(uid)s AND seq = %(seq)s;

-- name: last_checkpoint
SELECT seq, time, type, task, attempt, data FROM unnest(%(runs)s::text[]) WITH ORDINALITY earlier (uid, age), LATERAL (
    SELECT * FROM perdure.events
    WHERE run = uid AND task = %(task)s AND NOT starts_with(type, 'ITERATION') AND type = 'CHECKPOINT_SAVED'
    ORDER BY seq DESC LIMIT 1
) found
ORDER BY age LIMIT 1;

-- name: time_at
SELECT time FROM perdure.events WHERE run = %(uid)s AND seq = %(seq)s;

-- name: loop_items
-- A row for each iteration of the loop, and of any inner loop whose output an iteration takes. One row when too large.
-- Each OFFSET 0 keeps a lookup by key, whatever the statistics say of a run that has just grown a thousandfold.
WITH RECURSIVE items AS (
    SELECT NULL::text AS loop, 0 AS index, %(uid)s::text AS run, NULL::bigint AS seq, %(loop)s::text AS inner
    UNION ALL
    SELECT iteration.loop, iteration.index, coalesce(last.source, iteration.home),
           CASE WHEN last.progress IS NULL OR last.progress ? 'isGroup' THEN coalesce(last.output_seq, iteration.output_seq) END,
           CASE WHEN NOT last.progress ? 'isGroup' AND last.status = 'SUCCEEDED' THEN last.name END
    FROM items,
         LATERAL (
             SELECT *, coalesce(source, run) AS home FROM perdure.iterations
             WHERE run = items.run AND loop = items.inner OFFSET 0
         ) iteration
    LEFT JOIN LATERAL (SELECT * FROM perdure.tasks WHERE run = iteration.home AND name = iteration.output_of OFFSET 0) last
        ON true
    WHERE items.inner IS NOT NULL
), sized AS (
    SELECT loop, index, items.inner, data, sum(coalesce(size, length('null,'))) OVER () AS total
    FROM items
    LEFT JOIN LATERAL (
        SELECT data, octet_length(data::text) AS size
        FROM perdure.events WHERE run = items.run AND seq = items.seq OFFSET 0
    ) event ON true
    WHERE loop IS NOT NULL
)
SELECT * FROM sized ORDER BY index LIMIT (SELECT CASE WHEN max(total) > %(most)s THEN 1 END FROM sized);
