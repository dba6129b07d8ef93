-- name: any_parent
SELECT EXISTS (SELECT FROM pg_inherits)

-- name: find_nested
-- One of the staged tables $3 that lies within a table of the set, and the statement that takes it out; or no row. $1
-- is the installation, and $2 the set's first name.
WITH RECURSIVE staged (id) AS (
    SELECT to_regclass(name)::oid FROM json_array_elements_text($3) AS name
), ancestry (id, parent, ancestor) AS (
    SELECT inhrelid, inhparent, inhparent FROM pg_inherits WHERE inhrelid IN (TABLE staged)
    UNION
    SELECT id, parent, inhparent FROM ancestry JOIN pg_inherits ON inhrelid = ancestor
)
SELECT json_build_object(
    'inner', id::regclass,
    'outer', ancestor::regclass,
    'remedy', format(CASE WHEN relispartition THEN 'ALTER TABLE %2$s DETACH PARTITION %1$s'
                          ELSE 'ALTER TABLE %1$s NO INHERIT %2$s' END, id::regclass, parent::regclass))
FROM ancestry JOIN pg_class c ON c.oid = id
WHERE ancestor IN (TABLE staged
                   UNION
                   SELECT target FROM tidemark_load.writer
                   WHERE installation = $1 AND starts_with(collection, $2 || '.'))
ORDER BY id, ancestor
LIMIT 1
