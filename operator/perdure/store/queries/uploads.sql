-- name: tenant_of_lease
SELECT namespace, namespace_uid FROM perdure.runs
WHERE uid = (SELECT run FROM perdure.leases WHERE token = %(lease)s) AND perdure.is_live(%(lease)s);

-- name: open
INSERT INTO perdure.uploads (id, tenant, store, part_size, lease, written_at)
VALUES (%(id)s, %(tenant)s, %(store)s, %(part_size)s, %(lease)s, perdure.now())
ON CONFLICT (id) DO UPDATE SET written_at = excluded.written_at
RETURNING *;

-- name: get
SELECT * FROM perdure.uploads WHERE id = %(id)s AND tenant = %(tenant)s;

-- name: for_writing
UPDATE perdure.uploads SET written_at = perdure.now()
WHERE id = %(id)s AND lease IS NOT DISTINCT FROM %(lease)s AND NOT is_stored AND sweep_at IS NULL
RETURNING *;

-- name: reserve
SELECT perdure.reserve_room(%(id)s, %(namespace)s, %(size)s, %(total)s, %(share)s) AS cap;

-- name: publish
SELECT perdure.publish_file(%(id)s, %(sha256)s, %(size)s, %(unusable)s, %(keep)s);

-- name: give_up
UPDATE perdure.uploads SET sweep_at = perdure.now() WHERE id = %(id)s AND NOT is_stored AND sweep_at IS NULL;

-- name: give_up_the_abandoned
UPDATE perdure.uploads SET sweep_at = perdure.now() WHERE id = ANY(ARRAY(
    SELECT id FROM perdure.uploads
    WHERE NOT is_stored AND sweep_at IS NULL
      AND CASE WHEN lease IS NULL THEN written_at < perdure.now() - %(silence)s ELSE NOT perdure.is_live(lease) END
    FOR NO KEY UPDATE SKIP LOCKED
));

-- name: to_sweep
SELECT * FROM perdure.uploads WHERE NOT is_stored AND sweep_at <= perdure.now() ORDER BY sweep_at LIMIT %(limit)s;

-- name: put_off
UPDATE perdure.uploads SET sweep_at = perdure.now() + %(delay)s WHERE id = ANY(%(ids)s::text[]);

-- name: swept
-- One that a write may still reach is swept once more, when none can.
WITH swept AS (
    SELECT id, tenant, reserved, written_at + %(linger)s AS quiet_at FROM perdure.uploads
    WHERE id = ANY(%(ids)s::text[]) FOR UPDATE SKIP LOCKED
), again AS (
    UPDATE perdure.uploads SET reserved = 0, sweep_at = quiet_at FROM swept
    WHERE uploads.id = swept.id AND quiet_at > sweep_at
), forgotten AS (
    DELETE FROM perdure.uploads USING swept WHERE uploads.id = swept.id AND quiet_at <= sweep_at
)
UPDATE perdure.file_usage SET bytes = bytes - freed
FROM (SELECT tenant, sum(reserved) AS freed FROM swept WHERE reserved > 0 GROUP BY tenant) own
WHERE file_usage.tenant = own.tenant;

-- name: put_part
-- The lock waits for whatever is closing the upload, so no part is added to one that is stored or being swept.
INSERT INTO perdure.file_parts
SELECT id, %(number)s, %(content)b FROM perdure.uploads WHERE id = %(id)s AND NOT is_stored AND sweep_at IS NULL FOR SHARE
ON CONFLICT DO NOTHING;

-- name: get_part
SELECT content FROM perdure.file_parts WHERE upload = %(id)s AND number = %(number)s;

-- name: size_of_parts
SELECT coalesce(sum(octet_length(content)), 0) FROM perdure.file_parts WHERE upload = %(id)s;

-- name: remove_parts
WITH removed AS (DELETE FROM perdure.file_parts WHERE upload = ANY(%(ids)s::text[]) RETURNING 1)
SELECT count(*) FROM removed;

-- name: vacuum_parts
VACUUM perdure.file_parts;
