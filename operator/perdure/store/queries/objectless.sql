-- name: is_named
SELECT FROM perdure.runs WHERE namespace_uid = %(namespace_uid)s AND name = %(name)s AND NOT has_object;

-- name: namespaces
SELECT DISTINCT namespace, namespace_uid FROM perdure.runs WHERE driver = %(driver)s AND finished_at IS NULL AND NOT has_object;

-- name: unfinished
SELECT uid FROM perdure.runs
WHERE driver = %(driver)s AND finished_at IS NULL AND NOT has_object AND namespace_uid = %(namespace_uid)s;

-- name: stalled
SELECT namespace FROM perdure.runs JOIN perdure.run_index ON run = uid
WHERE driver IS NULL AND finished_at IS NULL AND NOT has_object AND 'attention' = ANY(terms);

-- name: needs_its_workspace
-- Null if the database has no such run. One that is set aside keeps its workspace until someone has dealt with it.
SELECT bool_or(CASE
    WHEN driver IS NULL THEN (SELECT 'attention' = ANY(terms) FROM perdure.run_index WHERE run = uid)
    ELSE perdure.is_needed(uid) OR coalesce(finished_at >= perdure.now() - least(
        perdure.lifetime(keep_run, %(run)s), perdure.lifetime(keep_journal, %(journal)s)
    ), true)
END) AND NOT (bool_or(phase = 'SUCCEEDED') AND NOT perdure.is_open(%(first)s))
FROM perdure.with_its_retries(%(first)s) WHERE workspace = %(first)s;

-- name: position
SELECT epoch, progress FROM perdure.drivers WHERE name = %(driver)s;

-- name: advance
UPDATE perdure.drivers SET progress = progress + %(step)s
WHERE name = %(driver)s AND epoch = %(epoch)s AND progress >= %(progress)s
RETURNING epoch, progress;

-- name: begin_epoch
-- A child with no object would be made a second time if the database has forgotten that it was made.
WITH begun AS (
    UPDATE perdure.drivers SET epoch = %(new)s, progress = 0 WHERE name = %(driver)s AND epoch = %(old)s RETURNING name
), set_aside AS (
    UPDATE perdure.runs SET driver = NULL FROM begun
    WHERE driver = begun.name AND finished_at IS NULL AND NOT has_object RETURNING uid
), launches AS (
    DELETE FROM perdure.launches WHERE run IN (SELECT uid FROM set_aside)
), tickets AS (
    DELETE FROM perdure.tickets WHERE run IN (SELECT uid FROM set_aside)
), parents AS (
    UPDATE perdure.runs SET revision = revision + 1
    WHERE has_object AND uid IN (SELECT run FROM perdure.children WHERE child IN (SELECT uid FROM set_aside) AND NOT is_settled)
), refused AS (
    UPDATE perdure.children SET refusal = %(refusal)s, is_watched = true FROM begun, perdure.runs
    WHERE uid = run AND driver = begun.name AND child IS NULL AND refusal IS NULL AND %(refusal)s::text IS NOT NULL
)
SELECT perdure.set_attention(uid, true) FROM set_aside;
