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
SELECT coalesce(json_agg(json_build_object('name', name, 'is_text', is_text) ORDER BY is_column), '[]') FROM (
    SELECT key, false, value::integer & $5 > 0 FROM tidemark_load.writer, jsonb_each_text(fields->0)
    WHERE installation = $1 AND collection = $2 AND target = to_regclass($3)
    UNION ALL
    SELECT attname, true, typcategory = 'S' AND NOT EXISTS (
        SELECT FROM tidemark_load.writer WHERE target = attrelid AND fields->0->>attname = '0')
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = to_regclass($3) AND attnum > 0 AND $4) names (name, is_column, is_text)

-- name: read_parents
SELECT coalesce(json_agg(parent), '[]')
FROM (SELECT DISTINCT {{values}} FROM {{table}} t WHERE {{live}} ORDER BY {{columns}} LIMIT {{most}} + 1) parent
