-- Each search skips through an index from lifetime to lifetime. Among runs with one lifetime, the expired come first.

-- name: remove_journals
-- A run goes together with all that resume it. They read its events, and without them it could be resumed again.
WITH RECURSIVE lifetimes AS (
    SELECT min(keep_journal) AS own FROM perdure.runs WHERE finished_at IS NOT NULL AND resumes IS NULL
    UNION ALL
    SELECT (SELECT min(keep_journal) FROM perdure.runs WHERE finished_at IS NOT NULL AND resumes IS NULL AND keep_journal > own)
    FROM lifetimes WHERE own IS NOT NULL
), removable AS NOT MATERIALIZED (
    SELECT * FROM perdure.runs root WHERE resumes IS NULL AND NOT EXISTS (
        SELECT FROM perdure.with_its_retries(root.uid) member
        -- One that is set aside never ends. With no object, it is needed until it is dismissed.
        WHERE (coalesce(finished_at, (
                  SELECT time FROM perdure.events WHERE (run, seq) = (uid, member.seq) AND driver IS NULL AND NOT has_object
              )) < perdure.now() - perdure.lifetime(keep_journal, %(default)s)) IS NOT TRUE
           OR is_disposable OR perdure.is_needed(member.uid)
           OR published < revision AND NOT starts_with(namespace_uid, 'local/')
        OFFSET 0
    )
), expired AS (
    SELECT root.*, sum(seq) OVER (ROWS UNBOUNDED PRECEDING) - seq AS events_before FROM (
        SELECT ended.* FROM lifetimes, LATERAL (
            SELECT uid, seq FROM removable
            WHERE keep_journal = own AND finished_at < perdure.now() - perdure.lifetime(own, %(default)s)
            ORDER BY finished_at LIMIT %(runs)s
        ) ended
        UNION ALL
        SELECT uid, seq FROM removable WHERE driver IS NULL AND finished_at IS NULL AND NOT has_object
        LIMIT %(runs)s
    ) root
)
DELETE FROM perdure.runs WHERE uid = ANY(ARRAY(
    SELECT member.uid FROM expired, perdure.with_its_retries(expired.uid) member WHERE events_before < %(events)s
))
RETURNING seq;

-- name: remove_all
WITH RECURSIVE kept AS (
    SELECT unnest(%(but)s::text[]) AS uid
    UNION
    SELECT child FROM kept JOIN perdure.children ON run = uid
)
DELETE FROM perdure.runs
WHERE namespace_uid = ANY(%(namespace_uids)s::text[]) AND created_at <= perdure.now() - make_interval(secs => %(age)s)
  AND NOT EXISTS (SELECT FROM kept WHERE kept.uid = runs.uid) AND resumes IS NULL
  AND NOT EXISTS (SELECT FROM perdure.runs later WHERE later.resumes = runs.uid)
RETURNING uid;

-- name: expired_objects
WITH RECURSIVE lifetimes AS (
    (SELECT keep_run AS own, keep_journal AS of_journal FROM perdure.runs WHERE is_disposable AND finished_at IS NOT NULL
     ORDER BY 1, 2 LIMIT 1)
    UNION ALL
    SELECT next.* FROM lifetimes, LATERAL (
        SELECT keep_run, keep_journal FROM perdure.runs
        WHERE is_disposable AND finished_at IS NOT NULL AND (keep_run, keep_journal) > (own, of_journal)
        ORDER BY 1, 2 LIMIT 1
    ) next
)
SELECT run.* FROM lifetimes, LATERAL (
    SELECT uid, namespace, name, scenario, seq, revision FROM perdure.runs
    WHERE is_disposable AND (keep_run, keep_journal) = (own, of_journal) AND published >= revision
      AND finished_at < perdure.now() - least(perdure.lifetime(own, %(run)s), perdure.lifetime(of_journal, %(journal)s))
      AND NOT perdure.is_needed(uid)
    ORDER BY finished_at LIMIT %(limit)s
) run
LIMIT %(limit)s;

-- name: release_files
WITH RECURSIVE lifetimes AS (
    SELECT min(keep_files) AS own FROM perdure.runs WHERE has_files AND finished_at IS NOT NULL
    UNION ALL
    SELECT (SELECT min(keep_files) FROM perdure.runs WHERE has_files AND finished_at IS NOT NULL AND keep_files > own)
    FROM lifetimes WHERE own IS NOT NULL
), expired AS (
    UPDATE perdure.runs SET has_files = false WHERE uid = ANY(ARRAY(
        SELECT uid FROM lifetimes, LATERAL (
            SELECT uid FROM perdure.runs
            WHERE has_files AND keep_files = own AND finished_at < perdure.now() - perdure.lifetime(own, %(default)s)
              AND NOT perdure.is_needed(uid)
            ORDER BY finished_at LIMIT %(limit)s
        ) run
        LIMIT %(limit)s
    ))
    RETURNING uid
), released AS (
    UPDATE perdure.file_holds SET run = NULL WHERE run = ANY(ARRAY(SELECT uid FROM expired))
)
SELECT uid FROM expired;

-- name: disposed_of
UPDATE perdure.runs SET is_disposable = false WHERE uid = %(uid)s;
