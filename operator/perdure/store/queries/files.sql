-- name: find
SELECT sha256, size, is_corrupt, to_json(uploads) AS upload
FROM perdure.files JOIN perdure.uploads ON id = upload
WHERE files.tenant = %(tenant)s AND sha256 = ANY(%(digests)s::text[]);

-- name: held_by
SELECT sha256 FROM perdure.file_holds WHERE run = %(uid)s AND sha256 = ANY(%(digests)s::text[]);

-- name: hold
UPDATE perdure.runs SET has_files = true WHERE uid = %(uid)s
RETURNING ARRAY(SELECT perdure.hold_files(uid, namespace_uid, %(digests)s::text[]));

-- name: mark_corrupt
UPDATE perdure.files SET is_corrupt = true WHERE upload = %(upload)s AND tenant = %(tenant)s;

-- name: saved
-- The tasks of a run, and those that it has inherited with a whole loop or iteration and so has no row for.
SELECT task.*, earlier.age FROM unnest(%(runs)s::text[]) WITH ORDINALITY earlier (uid, age), LATERAL (
    SELECT run, name, position, files FROM perdure.tasks task
    WHERE run = earlier.uid AND files IS NOT NULL
      AND position > CASE WHEN earlier.age = %(age)s THEN %(position)s::integer ELSE -1 END
      AND (%(task)s::text IS NULL
           OR starts_with(translate(name, '[', '.') || '.', translate(%(task)s, '[', '.') || '.')
           OR starts_with(regexp_replace(name, '\[\d+\]', '', 'g') || '.', %(task)s || '.'))
      AND NOT EXISTS (
          SELECT FROM perdure.tasks later
          WHERE later.run = ANY((%(runs)s::text[])[:earlier.age - 1]) AND later.name = task.name
            AND (later.status <> 'CANCELLED' OR later.payload_seq IS NOT NULL)
      )
    ORDER BY position LIMIT %(limit)s
) task
WHERE earlier.age >= %(age)s
ORDER BY age, position LIMIT %(limit)s;

-- name: saved_among
SELECT DISTINCT file.value->>'sha256' FROM perdure.tasks, jsonb_each(files) file
WHERE run = ANY(%(runs)s::text[]) AND files IS NOT NULL AND file.value->>'sha256' = ANY(%(digests)s::text[]);

-- name: release
-- Of a run, the runs that it has resumed, and the children of those.
WITH RECURSIVE family AS (
    SELECT %(uid)s::text AS uid
    UNION
    SELECT relative.* FROM family, LATERAL (
        SELECT resumes FROM perdure.runs WHERE uid = family.uid AND resumes IS NOT NULL
        UNION ALL
        SELECT child FROM perdure.children WHERE run = family.uid AND child IS NOT NULL
    ) relative
), ended AS (
    UPDATE perdure.runs SET has_files = false WHERE uid = ANY(ARRAY(SELECT uid FROM family)) AND finished_at IS NOT NULL
    RETURNING uid
), released AS (
    UPDATE perdure.file_holds SET run = NULL WHERE run = ANY(ARRAY(SELECT uid FROM ended)) RETURNING tenant, sha256
), uploaded_again AS (
    UPDATE perdure.file_holds SET until = NULL WHERE until IS NOT NULL AND (tenant, sha256) IN (SELECT * FROM released)
)
SELECT count(DISTINCT sha256) FROM released;

-- name: namespaces_in_postgres
SELECT tenant, namespace FROM perdure.file_usage WHERE bytes > 0;

-- name: release_in_postgres
UPDATE perdure.file_holds SET run = NULL WHERE run IS NOT NULL AND tenant = ANY(%(tenants)s::text[]) AND (
    SELECT store = 'postgres' FROM perdure.files JOIN perdure.uploads ON uploads.id = upload
    WHERE (files.tenant, files.sha256) = (file_holds.tenant, file_holds.sha256)
);

-- name: results
SELECT run, name, files, CASE WHEN child IS NOT NULL THEN data END AS data
FROM perdure.tasks, LATERAL (SELECT data FROM perdure.events WHERE run = tasks.run AND seq = output_seq OFFSET 0) result
WHERE run = ANY(%(runs)s::text[]) AND source IS NULL AND (files IS NOT NULL OR child IS NOT NULL)
  AND strpos(data::text, '"sha256"') > 0;

-- name: sound_among
SELECT sha256 FROM perdure.files
WHERE tenant = (SELECT namespace_uid FROM perdure.runs WHERE uid = %(uid)s) AND sha256 = ANY(%(digests)s::text[])
  AND NOT is_corrupt;

-- name: collect
SELECT perdure.collect_files(%(limit)s);

-- name: hold_as_uploaded
-- The lock either keeps `collect_files` away from the file, or waits and finds it gone.
INSERT INTO perdure.file_holds (tenant, sha256, lease, until)
SELECT tenant, sha256, %(lease)s::text, CASE WHEN %(lease)s::text IS NULL THEN perdure.now() + %(keep)s END
FROM perdure.files WHERE (tenant, sha256, size) = (%(tenant)s, %(sha256)s, %(size)s) AND NOT is_corrupt FOR KEY SHARE
RETURNING id;

-- name: has_one_of_size
SELECT EXISTS (SELECT FROM perdure.files WHERE tenant = %(tenant)s AND size = %(size)s);
