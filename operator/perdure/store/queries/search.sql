-- name: param_terms
SELECT perdure.param_term(name, value) FROM unnest(%(names)s::text[], %(values)s::text[]) given (name, value);

-- name: id_range
-- IDs follow the time of creation only roughly, since a run's statement may be held up. A minute allows for that.
SELECT coalesce((
    SELECT id FROM perdure.run_index WHERE namespace_uid = %(namespace_uid)s AND created_at < %(since)s::timestamptz - interval '1 minute'
    ORDER BY created_at DESC LIMIT 1
), (SELECT min(id) - 1 FROM perdure.runs WHERE namespace_uid = %(namespace_uid)s)) AS after, coalesce((
    SELECT id FROM perdure.run_index WHERE namespace_uid = %(namespace_uid)s AND created_at > %(until)s::timestamptz + interval '1 minute'
    ORDER BY created_at LIMIT 1
), (SELECT max(id) + 1 FROM perdure.runs WHERE namespace_uid = %(namespace_uid)s)) AS before;

-- name: newest
-- One branch for each index. A single one with optional filters would, once prepared, read the namespace's every run.
WITH candidates AS (
    (SELECT id, uid, phase FROM perdure.runs
     WHERE %(phase)s::text IS NULL AND %(workflow)s::text IS NULL AND namespace_uid = %(namespace_uid)s
       AND id > %(after)s AND id < %(before)s ORDER BY id DESC LIMIT %(candidates)s)
    UNION ALL
    (SELECT id, uid, phase FROM perdure.runs
     WHERE %(phase)s IS NULL AND (namespace_uid, workflow) = (%(namespace_uid)s, %(workflow)s)
       AND id > %(after)s AND id < %(before)s ORDER BY id DESC LIMIT %(candidates)s)
    UNION ALL
    (SELECT id, uid, phase FROM perdure.runs
     WHERE (namespace_uid, phase) = (%(namespace_uid)s, %(phase)s)
       AND id > %(after)s AND id < %(before)s ORDER BY id DESC LIMIT %(candidates)s)
)

-- name: given
WITH candidates AS (
    SELECT id, uid, phase FROM unnest(%(uids)s::text[]) given, LATERAL (SELECT * FROM perdure.runs WHERE uid = given OFFSET 0) run
    WHERE id < %(before)s ORDER BY id DESC
)

-- name: matching
SELECT id, uid FROM candidates
WHERE coalesce(phase = %(phase)s, true) AND (
    SELECT perdure.matches(entry.*, %(name)s, %(terms)s::text[], %(labels)s::jsonpath)
           AND coalesce(created_at >= %(since)s, true) AND coalesce(created_at <= %(until)s, true)
    FROM perdure.run_index entry WHERE run = uid
)
LIMIT %(limit)s;

-- name: by_keys
SELECT id, uid
FROM generate_series(perdure.block_of(%(before)s), perdure.block_of(%(after)s), -1) block, LATERAL (
    SELECT id, run AS uid FROM (
        SELECT * FROM perdure.run_index
        WHERE perdure.search_keys(perdure.block_of(id), namespace_uid, name, terms) COLLATE "C"
              @> perdure.search_keys(block, %(namespace_uid)s, '', %(keys)s::text[])
        OFFSET 0
    ) entry
    WHERE namespace_uid = %(namespace_uid)s AND id > %(after)s AND id < %(before)s
      AND perdure.matches(entry.*, %(name)s, '{}', %(labels)s::jsonpath)
      AND coalesce(created_at >= %(since)s, true) AND coalesce(created_at <= %(until)s, true)
    ORDER BY id DESC OFFSET 0
) found
WHERE %(phase)s::text IS NULL OR (SELECT phase FROM perdure.runs WHERE runs.uid = found.uid) = %(phase)s
LIMIT %(limit)s;
