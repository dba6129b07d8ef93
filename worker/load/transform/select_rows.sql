-- name: inner_row
-- A tombstone may come with no row, and name its key beside where that would be.
CASE WHEN jsonb_typeof({{row}}) = 'object' THEN {{row}}
     WHEN {{is_tombstone}} THEN jsonb_build_object({{key}}) ELSE '{}' END AS _tidemark_record

-- name: fold_patches
-- One row for each key: its last tombstone, or else all that came after that, with the newest value of each field.
-- After a tombstone nothing of the table's row is left, so the patch stands for every field.
(SELECT _tidemark_record, _tidemark_batch, _tidemark_attempt, _tidemark_row, _tidemark_deleted,
        CASE WHEN buried IS NULL THEN jsonb_path_query_array(_tidemark_record, '$.keyvalue().key') END AS _tidemark_fields
 FROM (SELECT array_agg(_tidemark_record ORDER BY age DESC) AS records, min(buried) AS buried, bool_or(age = buried) IS TRUE
                  AS _tidemark_deleted,
              min(_tidemark_batch) FILTER (WHERE age = 1) AS _tidemark_batch, 1 AS _tidemark_attempt,
              min(_tidemark_row) FILTER (WHERE age = 1) AS _tidemark_row
       FROM (SELECT *, min(age) FILTER (WHERE {{is_tombstone}}) OVER (PARTITION BY identity) AS buried
             FROM (SELECT *, ARRAY[{{key}}] AS identity,
                          row_number() OVER (PARTITION BY {{key}} ORDER BY {{newest_first}}) AS age
                   FROM {{rows}} s) s) s
       WHERE (age < buried) IS NOT FALSE OR age = 1
       GROUP BY identity) folded,
      LATERAL (SELECT CASE WHEN cardinality(records) = 1 THEN records[1] ELSE (
                   SELECT coalesce(jsonb_object_agg(key, value ORDER BY n), '{}')
                   FROM unnest(records) WITH ORDINALITY AS r (patch, n), jsonb_each(patch)) END OFFSET 0) merged (_tidemark_record))

-- name: has_bare_tombstone
SELECT EXISTS (SELECT FROM {{rows}} s WHERE {{is_tombstone}} AND {{version}} IS NULL)::integer

-- name: is_own_letter
_tidemark_row IN (SELECT id FROM tidemark_load.dead_letter WHERE (installation, collection, target_table) = ({{owner}}))

-- name: has_rows
SELECT EXISTS (SELECT FROM {{rows}} s)::integer

-- name: list_older
CREATE UNLOGGED TABLE {{older}} AS
SELECT _tidemark_batch AS batch, _tidemark_row AS row FROM (
    SELECT _tidemark_batch, _tidemark_row, row_number() OVER (PARTITION BY {{key}} ORDER BY {{newest_first}}) AS version
    FROM {{rows}} s WHERE num_nulls({{key}}) = 0) versions
WHERE version > 1

-- name: is_not_older
NOT EXISTS (SELECT FROM {{older}} older WHERE (older.batch, older.row) = (_tidemark_batch, _tidemark_row))
