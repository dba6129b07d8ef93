-- name: read_source
SELECT source FROM tidemark_load.receipt WHERE installation = $1 AND collection = $2

-- name: stage_letters
INSERT INTO {{staging}} ({{columns}}, _tidemark_batch, _tidemark_attempt, _tidemark_row)
SELECT {{values}}, 1, $3, letter.id
FROM tidemark_load.dead_letter letter, jsonb_populate_record(NULL::{{staging}}, letter.record) typed
WHERE letter.installation = $1 AND letter.collection = $2 AND jsonb_typeof(letter.record) = 'object'
