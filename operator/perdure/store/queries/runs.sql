-- name: now
SELECT perdure.now();

-- name: resolve
SELECT uid FROM (
    SELECT uid, 1 AS preference, id FROM perdure.runs WHERE namespace_uid = %(namespace_uid)s AND uid = %(run)s
    UNION ALL
    (SELECT uid, 2, id FROM perdure.runs WHERE namespace_uid = %(namespace_uid)s AND name = %(run)s
     ORDER BY id DESC LIMIT 1)
) found ORDER BY preference LIMIT 1;

-- name: view
SELECT * FROM perdure.run_facts WHERE uid = %(uid)s;

-- name: listed
SELECT run.*, params, large_params, labels, 'attention' = ANY(terms) AS needs_attention,
       (SELECT uid FROM perdure.runs WHERE resumes = run.uid ORDER BY id DESC LIMIT 1) AS resumed_by,
       EXISTS (SELECT FROM perdure.dead_letters letter WHERE letter.run = run.uid AND status = 'PENDING' OFFSET 0)
           AS has_pending_letters
FROM unnest(%(uids)s::text[]) chosen,
     LATERAL (SELECT * FROM perdure.run_facts WHERE uid = chosen OFFSET 0) run,
     LATERAL (SELECT * FROM perdure.run_index entry WHERE entry.run = chosen OFFSET 0) entry
ORDER BY run.id DESC;

-- name: needs_attention
SELECT 'attention' = ANY(terms) FROM perdure.run_index WHERE run = %(uid)s;

-- name: dismiss
SELECT perdure.set_attention(%(uid)s, false);

-- name: of_ticks
SELECT origin_key, latest.* FROM perdure.runs, LATERAL (
    SELECT name AS run, uid AS run_uid, phase, driver IS NULL AND finished_at IS NULL AS is_set_aside
    FROM perdure.with_its_retries(runs.uid) ORDER BY id DESC LIMIT 1
) latest
WHERE starts_with(origin_key, 'trigger/') AND origin_key COLLATE "C" BETWEEN %(first)s AND %(last)s;

-- name: namespaces
-- It skips through the index, from each namespace to the next.
WITH RECURSIVE found AS (
    (SELECT namespace_uid, namespace FROM perdure.runs ORDER BY namespace_uid LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
        SELECT namespace_uid, namespace FROM perdure.runs WHERE namespace_uid > found.namespace_uid
        ORDER BY namespace_uid LIMIT 1
    ) next
)
SELECT * FROM found;

-- name: workflows
SELECT DISTINCT workflow FROM perdure.runs WHERE namespace_uid = %(namespace_uid)s AND workflow > %(after)s
ORDER BY workflow LIMIT %(limit)s;

-- name: origin
SELECT origin FROM perdure.runs WHERE uid = %(uid)s;

-- name: by_origin_key
SELECT uid FROM perdure.runs WHERE origin_key = %(key)s;

-- name: latest_to_resume
SELECT uid, namespace, name, scenario, seq, revision FROM perdure.runs WHERE resumes = %(uid)s ORDER BY id DESC LIMIT 1;

-- name: tasks
-- Stops after the task whose output takes a page past its size, and measures no further, as journal.read does.
SELECT * FROM perdure.task_facts
WHERE run = %(uid)s AND position > %(after)s AND position <= coalesce((
    SELECT position FROM (
        SELECT position, sum(octet_length(result::text)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS total
        FROM perdure.task_facts
        WHERE run = %(uid)s AND position > %(after)s AND position <= %(after)s::bigint + %(limit)s
    ) measured WHERE total >= %(size)s ORDER BY position LIMIT 1
), %(after)s::bigint + %(limit)s)
ORDER BY position;

-- name: task_summaries
SELECT name, position, status, attempts, inherited, worker, started_at, finished_at, resources,
       error, signal, due_at, child, progress, holdup, child_facts, is_cached, actor, step_progress
FROM perdure.task_facts WHERE run = %(uid)s AND position > %(after)s::bigint AND coalesce(status = %(status)s, true)
ORDER BY position LIMIT %(limit)s;

-- name: notable_tasks
SELECT name, status, attempts, inherited, error, signal, due_at, child, progress, holdup, child_facts, is_cached, actor, step_progress
FROM (
    SELECT position, row_number() OVER (PARTITION BY status = 'DEAD', signal IS NULL ORDER BY position) AS place
    FROM perdure.tasks WHERE run = %(uid)s AND status NOT IN ('PENDING', 'SUCCEEDED', 'SKIPPED', 'CANCELLED')
) chosen, LATERAL (SELECT * FROM perdure.task_facts WHERE run = %(uid)s AND position = chosen.position OFFSET 0) task
WHERE place <= %(limit)s ORDER BY status <> 'DEAD', task.position;

-- name: due
SELECT uid, extract(epoch FROM wake_at - perdure.now())::float AS seconds FROM perdure.runs
WHERE driver = %(driver)s AND wake_at IS NOT NULL AND format <= %(format)s
ORDER BY wake_at LIMIT %(limit)s;

-- name: has_ended
SELECT FROM perdure.runs WHERE uid = %(uid)s AND finished_at IS NOT NULL;

-- name: under_way_among
SELECT uid FROM perdure.runs WHERE uid = ANY(%(uids)s::text[]) AND finished_at IS NULL AND driver IS NOT NULL;

-- name: unfinished
SELECT uid, namespace, name, scenario, seq, revision FROM perdure.runs
WHERE driver = %(driver)s AND finished_at IS NULL AND has_object;

-- name: at_work
-- A task that has or wants a worker, or its turn. An agent that waits for a tool does not count.
SELECT FROM perdure.runs, LATERAL (
    SELECT FROM perdure.tasks
    WHERE run = uid
      AND (status = 'READY' AND (is_throttled OR NOT is_held) OR status IN ('LEASED', 'RUNNING') AND worker IS NOT NULL)
      AND NOT EXISTS (SELECT FROM perdure.children WHERE (run, task) = (uid, tasks.name) AND NOT is_settled)
    LIMIT 1
) task
WHERE driver = %(driver)s AND finished_at IS NULL LIMIT 1;

-- name: unpublished
-- A Run gets its first status as it begins. If it ends within a second, the final one is the only other.
SELECT uid, namespace, name, scenario, seq, revision,
       CASE WHEN phase = 'SUCCEEDED' AND workspace IS NOT NULL AND NOT perdure.is_open(workspace) THEN workspace END AS spent_workspace
FROM perdure.runs
WHERE driver = %(driver)s AND published < revision AND (finished_at IS NOT NULL) = %(have_ended)s
  AND format <= %(format)s AND (%(have_ended)s OR created_at <= perdure.now() - interval '1 second')
ORDER BY published_at NULLS FIRST, id LIMIT %(limit)s;

-- name: mark_published
UPDATE perdure.runs SET published = greatest(published, %(revision)s), published_at = perdure.now() WHERE uid = %(uid)s;

-- name: set_driver
WITH forgotten AS (UPDATE perdure.launches SET driver = %(driver)s, is_created = false, is_ahead = false WHERE run = %(uid)s),
     freed AS (DELETE FROM perdure.tickets WHERE run = %(uid)s AND %(driver)s::text IS NULL)
UPDATE perdure.runs SET driver = %(driver)s WHERE uid = %(uid)s;

-- name: namespace_of
SELECT namespace, namespace_uid FROM perdure.runs WHERE uid = %(uid)s;

-- name: had_a_workspace
SELECT had_a_workspace FROM perdure.runs WHERE uid = %(first)s;

-- name: note_a_workspace
UPDATE perdure.runs SET had_a_workspace = true WHERE uid = %(first)s;

-- name: cached
SELECT (SELECT name FROM perdure.runs WHERE uid = tasks.run) AS run,
       (SELECT data FROM perdure.events WHERE run = tasks.run AND seq = output_seq) AS data
FROM perdure.tasks
WHERE tenant = (SELECT namespace_uid FROM perdure.runs WHERE uid = %(uid)s) AND cache_key = %(key)s
  AND status = 'SUCCEEDED' AND finished_at > coalesce(perdure.now() - make_interval(secs => %(ttl)s), '-infinity')
  AND (SELECT origin->>'directory' FROM perdure.runs WHERE uid = tasks.run)
      IS NOT DISTINCT FROM (SELECT origin->>'directory' FROM perdure.runs WHERE uid = %(uid)s)
  AND (%(allows_effects)s OR NOT EXISTS (SELECT FROM perdure.effects WHERE run = tasks.run AND task = tasks.name OFFSET 0))
  AND (NOT %(is_undoable)s OR (SELECT phase = 'SUCCEEDED' FROM perdure.runs WHERE uid = tasks.run)
       AND NOT EXISTS (SELECT FROM perdure.tasks undo WHERE undo.run = tasks.run AND name LIKE '%%/undo' OFFSET 0))
ORDER BY finished_at DESC LIMIT 1;

-- name: is_paused_in_spec
SELECT is_paused_in_spec FROM perdure.runs WHERE uid = %(uid)s;

-- name: note_a_pause_in_spec
UPDATE perdure.runs SET is_paused_in_spec = %(is_paused)s WHERE uid = %(uid)s;
