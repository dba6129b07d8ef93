-- name: spell_switches
-- The scripts that disable and restore those triggers and rules of the table $1 and its partitions whose names are in
-- $2, or no row if none of them would fire. A parent comes first, since its statement reaches its partitions too.
WITH parts (id, level) AS (
    SELECT $1::regclass::oid, 0 UNION SELECT relid, level FROM pg_partition_tree($1::regclass)
), found (id, level, kind, name, state) AS (
    SELECT id, level, 'TRIGGER', tgname, tgenabled FROM parts JOIN pg_trigger ON tgrelid = id
    WHERE NOT tgisinternal AND $2::jsonb ? tgname
    UNION ALL
    SELECT id, level, 'RULE', rulename, ev_enabled FROM parts JOIN pg_rewrite ON ev_class = id
    WHERE $2::jsonb ? rulename
)
SELECT json_build_object(
    'names', string_agg(DISTINCT quote_ident(name), ', '),
    'is_owner', bool_and((SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = id)),
    'has_rule', bool_or(kind = 'RULE'),
    'disable', string_agg(format('ALTER TABLE %s DISABLE %s %I', id::regclass, kind, name), ';' ORDER BY level),
    'restore', string_agg(format('ALTER TABLE %s %s %s %I', id::regclass,
                                 CASE state WHEN 'O' THEN 'ENABLE' WHEN 'A' THEN 'ENABLE ALWAYS'
                                            WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'DISABLE' END,
                                 kind, name), ';' ORDER BY level))
FROM found
HAVING bool_or(state IN ('O', 'A'))
