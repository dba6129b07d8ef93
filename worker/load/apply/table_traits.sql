-- name: find_traits
-- $1 is the table, and $2 lists the columns of its key. Statistics that show fewer rows than pages date from a time
-- when the table had just been emptied.
WITH parts AS (
    SELECT oid, relpages, reltuples FROM pg_class
    WHERE oid = ANY (ARRAY(SELECT relid FROM pg_partition_tree($1::regclass)) || $1::regclass)
), unique_indexes AS (
    -- In a table with history, only the current versions are looked up.
    SELECT indrelid, indisunique AND indisvalid AND indexprs IS NULL
                     AND (indpred IS NULL OR pg_get_expr(indpred, indrelid) = '(_tidemark_valid_to IS NULL)') AS is_plain,
           (SELECT jsonb_agg(attname) FROM pg_attribute
            WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])) AS columns,
           -- Whether it refuses at once every row that the operator = finds equal to another.
           indimmediate AND indpred IS NULL AND NOT EXISTS (
               SELECT FROM unnest(indkey, indclass, indcollation) AS part (number, class, collation_id)
               JOIN pg_attribute ON attrelid = indrelid AND attnum = number
               JOIN pg_opclass c ON c.oid = class
               WHERE collation_id <> attcollation OR NOT opcdefault
                  OR (opcintype <> atttypid AND atttypid <> 'varchar'::regtype)) AS is_strict
    FROM pg_index WHERE indrelid IN (SELECT oid FROM parts) AND (indisunique OR indisexclusion)
)
SELECT json_build_object(
    'pages', (SELECT sum(pg_relation_size(oid))::bigint / current_setting('block_size')::bigint FROM parts),
    'rows', (SELECT sum(reltuples)::bigint FROM parts WHERE relpages > 0),
    'has_sound_statistics', NOT EXISTS (SELECT FROM parts WHERE relpages > 0 AND reltuples < relpages),
    'has_key_index', EXISTS (SELECT FROM unique_indexes WHERE indrelid = $1::regclass AND is_plain AND columns <@ $2::jsonb),
    'enforces_key', EXISTS (SELECT FROM unique_indexes JOIN pg_class c ON c.oid = indrelid
                            WHERE indrelid = $1::regclass AND is_plain AND is_strict AND columns <@ $2::jsonb
                              AND NOT relhasrules AND (relkind = 'p' OR NOT relhassubclass)),
    'has_other_unique', EXISTS (SELECT FROM unique_indexes WHERE (is_plain AND columns @> $2::jsonb) IS NOT TRUE),
    'refers_to_itself', EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1::regclass AND confrelid = conrelid),
    'has_delete_actions', EXISTS (SELECT FROM pg_constraint WHERE confrelid = $1::regclass AND confdeltype <> 'a'),
    'updates_itself_on_delete', EXISTS (SELECT FROM pg_constraint
                                        WHERE conrelid = $1::regclass AND confrelid = conrelid AND confdeltype IN ('n', 'd')),
    'updates_itself_on_update', EXISTS (SELECT FROM pg_constraint JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey)
                                        WHERE conrelid = $1::regclass AND confrelid = conrelid AND confupdtype IN ('c', 'n', 'd')
                                          AND NOT $2::jsonb ? attname),
    'has_triggers', EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM parts) AND NOT tgisinternal))

-- name: switch_loops
SET LOCAL enable_nestloop TO {{value}}

-- name: switch_all_but_loops
SET LOCAL enable_hashjoin TO {{value}}; SET LOCAL enable_mergejoin TO {{value}}
