-- name: items
-- A row for each iteration of the loop, and of any inner loop whose output an iteration takes. One row when too large.
-- Each OFFSET 0 keeps a lookup by key, whatever the statistics say of a run that has just grown a thousandfold.
WITH RECURSIVE items AS (
    SELECT NULL::text AS loop, 0 AS index, %(uid)s::text AS run, NULL::bigint AS seq, %(loop)s::text AS inner
    UNION ALL
    SELECT iteration.loop, iteration.index, coalesce(last.source, iteration.home),
           CASE WHEN last.progress IS NULL THEN coalesce(last.output_seq, iteration.output_seq) END,
           CASE WHEN last.progress IS NOT NULL AND last.status = 'SUCCEEDED' THEN last.name END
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
