-- name: read_positions
SELECT coalesce(json_object_agg(item, value), '{}') FROM tidemark_load.position
WHERE installation = $1 AND collection = $2

-- name: forget_positions
DELETE FROM tidemark_load.position WHERE installation = $1 AND collection = $2

-- name: write_positions
INSERT INTO tidemark_load.position AS p SELECT $1, $2, key, value FROM jsonb_each($3)
ON CONFLICT (installation, collection, item) DO UPDATE SET value = excluded.value WHERE p.value <> excluded.value

-- name: read_parents
SELECT coalesce(json_agg(parent), '[]')
FROM (SELECT DISTINCT {{values}} FROM {{table}} t WHERE {{live}} ORDER BY {{columns}} LIMIT {{most}} + 1) parent
