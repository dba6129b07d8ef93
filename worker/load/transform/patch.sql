-- name: count_rows
SELECT count(*) FROM {{rows}} s

-- name: fold_patches
-- Makes the table {{folded}}, with one row for each key. patch.h has an example.
CREATE UNLOGGED TABLE {{folded}} AS
WITH aged AS (
    -- The newest record of a key has the age 1.
    SELECT *, ARRAY[{{key}}] AS identity,
           row_number() OVER (PARTITION BY {{key}} ORDER BY {{newest_first}}) AS age
    FROM {{rows}} s
), with_tombstones AS (
    -- tombstone_age is the age of the key's newest tombstone, or NULL if it has none.
    SELECT *, min(age) FILTER (WHERE {{is_tombstone}}) OVER (PARTITION BY identity) AS tombstone_age
    FROM aged s
), grouped AS (
    -- Only the records after that tombstone count, or the tombstone itself if nothing follows it. The folded row takes
    -- the batch and the number of the newest record.
    SELECT array_agg(_tidemark_record ORDER BY age DESC) AS records,
           min(tombstone_age) AS tombstone_age,
           bool_or(age = tombstone_age) IS TRUE AS _tidemark_deleted,
           min(_tidemark_batch) FILTER (WHERE age = 1) AS _tidemark_batch,
           1 AS _tidemark_attempt,
           min(_tidemark_row) FILTER (WHERE age = 1) AS _tidemark_row
    FROM with_tombstones
    WHERE (age < tombstone_age) IS NOT FALSE OR age = 1
    GROUP BY identity
)
SELECT _tidemark_record, _tidemark_batch, _tidemark_attempt, _tidemark_row, _tidemark_deleted,
       -- After a tombstone nothing of the table's row is left, so the patch stands for every field, which NULL says.
       CASE WHEN tombstone_age IS NULL THEN jsonb_path_query_array(_tidemark_record, '$.keyvalue().key') END
           AS _tidemark_fields
FROM grouped,
     -- jsonb_object_agg() keeps the last value of a field, and `records` goes from the oldest to the newest. OFFSET 0
     -- has the merged record worked out once, though it is used twice.
     LATERAL (
         SELECT CASE WHEN cardinality(records) = 1 THEN records[1]
                     ELSE (SELECT coalesce(jsonb_object_agg(key, value ORDER BY n), '{}')
                           FROM unnest(records) WITH ORDINALITY AS r (patch, n), jsonb_each(patch))
                END
         OFFSET 0
     ) merged (_tidemark_record)
