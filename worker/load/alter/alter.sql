-- name: has_values
SELECT EXISTS (SELECT FROM {{table}} WHERE num_nonnulls({{column}}) > 0)::integer

-- name: clear_column
UPDATE {{table}} t SET {{column}} = NULL WHERE {{in_scope}} AND num_nonnulls({{column}}) > 0

-- name: clear_dead_letters
UPDATE tidemark_load.dead_letter SET record = record - fields, spellings = spellings - fields
FROM (SELECT ARRAY(SELECT jsonb_array_elements_text($3))) excluded (fields)
WHERE installation = $1 AND collection = $2 AND jsonb_typeof(record) = 'object' AND record ?| fields
