-- name: read_source
SELECT source FROM tidemark_load.receipt WHERE installation = $1 AND collection = $2

-- name: exact_value
coalesce((spelled.texts->>{{field}})::{{type}}, typed.{{name}})

-- name: stage_letters
-- A spelling holds for as long as nobody has changed its field in the record.
INSERT INTO {{staging}} ({{columns}}, _tidemark_batch, _tidemark_attempt, _tidemark_row)
SELECT {{values}}, 1, $3, letter.id
FROM tidemark_load.dead_letter letter,
     LATERAL (SELECT jsonb_object_agg(key, value->1) AS texts, coalesce(array_agg(key), '{}') AS fields,
                     jsonb_object_agg(key, value->0) FILTER (WHERE value->1 = 'null') AS misfits
              FROM jsonb_each(letter.spellings) WHERE value->0 = letter.record->key) spelled,
     jsonb_populate_record(NULL::{{staging}}, letter.record - spelled.fields) typed
WHERE letter.installation = $1 AND letter.collection = $2 AND jsonb_typeof(letter.record) = 'object'

-- name: list_misfits
SELECT coalesce(json_agg(field), '[]')
FROM (SELECT DISTINCT jsonb_object_keys(_tidemark_record) FROM {{staging}}) fields (field)
