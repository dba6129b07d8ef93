-- name: list_field_kinds
-- [[name, kinds]] for the fields of the JSON records in {{rows}}. The numbers are the bits of JsonKind: 1 is a boolean,
-- 2 an integer that fits a bigint, 4 any other number, 8 a string, and 16 an array or an object. The limit is one more
-- than MAX_INFERRED_FIELDS, so that the caller can tell that there are too many.
SELECT coalesce(json_agg(json_build_array(key, kinds) ORDER BY key), '[]')
FROM (
    SELECT key, bit_or(CASE jsonb_typeof(value)
                       WHEN 'null' THEN 0
                       WHEN 'boolean' THEN 1
                       WHEN 'string' THEN 8
                       WHEN 'number' THEN
                           CASE WHEN value::text !~ '\.'
                                     AND value::numeric BETWEEN -9223372036854775808 AND 9223372036854775807
                                THEN 2 ELSE 4 END
                       ELSE 16 END) AS kinds
    FROM {{rows}} s, jsonb_each(_tidemark_record)
    GROUP BY key
    LIMIT 1501) fields

-- name: from_epoch_millis
-- If {{text}} is an integer, the time that many milliseconds after 1970, as text. Any other text stays as it is. The
-- seconds and the milliseconds are converted apart, so that a float8 never has to hold a fraction.
CASE WHEN {{text}} ~ '^-?\d+$'
     THEN (to_timestamp(div({{text}}::numeric, 1000)::float8)
           + ({{text}}::numeric % 1000)::float8 * interval '1 ms')::text
     ELSE {{text}} END
