-- name: inner_row
-- A tombstone may come with no row, and name its key beside where that would be.
CASE WHEN jsonb_typeof({{row}}) = 'object' THEN {{row}}
     WHEN {{is_tombstone}} THEN jsonb_build_object({{key}}) ELSE '{}' END AS _tidemark_record

-- name: infer_fields
-- [[name, kinds]], with the bits of JsonKind.
SELECT coalesce(json_agg(json_build_array(key, kinds) ORDER BY key), '[]') FROM (
    SELECT key, bit_or(CASE jsonb_typeof(value)
                       WHEN 'null' THEN 0 WHEN 'boolean' THEN 1 WHEN 'string' THEN 8
                       WHEN 'number' THEN CASE WHEN value::text !~ '\.' AND value::numeric
                                                    BETWEEN -9223372036854775808 AND 9223372036854775807
                                               THEN 2 ELSE 4 END
                       ELSE 16 END) AS kinds
    FROM {{rows}} s, jsonb_each(_tidemark_record) GROUP BY key LIMIT 1501) fields

-- name: fold_patches
-- One row for each key: its last tombstone, or else all that came after that, with the newest value of each field.
-- After a tombstone nothing of the table's row is left, so the patch stands for every field.
(SELECT _tidemark_record, _tidemark_batch, _tidemark_attempt, _tidemark_row, _tidemark_deleted,
        CASE WHEN buried IS NULL THEN jsonb_path_query_array(_tidemark_record, '$.keyvalue().key') END AS _tidemark_fields
 FROM (SELECT array_agg(_tidemark_record ORDER BY age DESC) AS records, min(buried) AS buried, bool_or(age = buried) IS TRUE
                  AS _tidemark_deleted,
              min(_tidemark_batch) AS _tidemark_batch, 1 AS _tidemark_attempt, min(_tidemark_row) AS _tidemark_row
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
SELECT EXISTS (SELECT FROM {{rows}} s WHERE _tidemark_deleted AND {{version}} IS NULL)::integer
