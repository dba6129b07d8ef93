-- name: read_positions
SELECT coalesce(json_object_agg(item, value), '{}') FROM tidemark_load.position
WHERE installation = $1 AND collection = $2

-- name: forget_positions
DELETE FROM tidemark_load.position WHERE installation = $1 AND collection = $2

-- name: write_positions
WITH gone AS (
    DELETE FROM tidemark_load.position
    WHERE installation = $1 AND collection = $2 AND item IN (SELECT key FROM jsonb_each($3) WHERE value ? 'gone')
)
INSERT INTO tidemark_load.position AS p SELECT $1, $2, key, value FROM jsonb_each($3) WHERE NOT value ? 'gone'
ON CONFLICT (installation, collection, item) DO UPDATE SET value = excluded.value WHERE p.value <> excluded.value

-- name: read_names
SELECT coalesce(json_agg(name ORDER BY is_column), '[]') FROM (
    SELECT jsonb_object_keys(fields->0), false FROM tidemark_load.writer
    WHERE installation = $1 AND collection = $2 AND target = to_regclass($3)
    UNION ALL
    SELECT attname, true FROM pg_attribute WHERE attrelid = to_regclass($3) AND attnum > 0 AND $4) names (name, is_column)

-- name: read_parents
SELECT coalesce(json_agg(parent), '[]')
FROM (SELECT DISTINCT {{values}} FROM {{table}} t WHERE {{live}} ORDER BY {{columns}} LIMIT {{most}} + 1) parent
