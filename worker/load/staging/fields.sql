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

-- name: from_epoch_millis
CASE WHEN {{it}} ~ '^-?\d+$'
     THEN (to_timestamp(div({{it}}::numeric, 1000)::float8) + ({{it}}::numeric % 1000)::float8 * interval '1 ms')::text
     ELSE {{it}} END
