-- name: has_values
SELECT EXISTS (SELECT FROM {{table}} WHERE {{column}} IS NOT NULL)::integer

-- name: try_values
SELECT count({{value}}) FROM {{table}}

-- name: find_obstacle
-- Why column $2 of table $1 must keep its type, or NULL. With $3, the rows must afterwards be truncated and copied in.
SELECT to_json(coalesce(
    (SELECT 'cannot alter type of a column used by a view: ' || min(ev_class::regclass::text)
     FROM pg_depend JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid
     WHERE refobjid = $1::regclass
       AND refobjsubid = (SELECT attnum FROM pg_attribute WHERE attrelid = $1::regclass AND attname = $2)),
    (SELECT 'the table ' || reason || ', so older transactions would see it as empty after the change. '
            || 'Change the type with ALTER TABLE, when none is open'
     FROM (SELECT 'has a foreign key from ' || conrelid::regclass FROM pg_constraint
           WHERE confrelid = $1::regclass AND conrelid <> confrelid
           UNION ALL
           SELECT 'has the trigger ' || tgname FROM pg_trigger
           WHERE tgrelid = $1::regclass AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & (4 | 32) <> 0
           UNION ALL
           SELECT 'has partitions' FROM pg_class WHERE oid = $1::regclass AND (relkind = 'p' OR relhassubclass)
           UNION ALL
           SELECT 'is published without TRUNCATE' FROM pg_publication JOIN pg_publication_tables USING (pubname)
           WHERE NOT pubtruncate AND format('%I.%I', schemaname, tablename)::regclass = $1::regclass) reasons (reason)
     WHERE $3 LIMIT 1)))

-- name: find_reason_to_wait
-- Why column $2 of table $1 had better keep a type that holds its values, or NULL. A plain index or key on it is made
-- anew for any type. With $3, the table must be small enough to be rewritten in about a second.
SELECT to_json(coalesce(
    (SELECT min(pg_describe_object(classid, objid, objsubid)) || ' uses it'
     FROM pg_depend
     WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::regclass
       AND refobjsubid = (SELECT attnum FROM pg_attribute WHERE attrelid = $1::regclass AND attname = $2)
       AND NOT EXISTS (SELECT FROM pg_index
                       WHERE classid = 'pg_class'::regclass AND indexrelid = objid AND indexprs IS NULL AND indpred IS NULL
                         AND (SELECT bool_and(opcdefault) FROM pg_opclass WHERE oid = ANY (indclass)))
       AND NOT EXISTS (SELECT FROM pg_constraint
                       WHERE classid = 'pg_constraint'::regclass AND oid = objid AND contype IN ('p', 'u', 'n'))),
    CASE WHEN $3 AND pg_total_relation_size($1::regclass) > 32 * 1024 * 1024
         THEN 'readers would have to wait while the table is rewritten' END))

-- name: relabel_column
ALTER TABLE {{table}} ALTER {{name}} TYPE {{type}}

-- name: convert_column
ALTER TABLE {{table}} ALTER {{name}} TYPE {{type}} USING {{value}}

-- name: truncate
-- A table cannot be truncated while checks of its deferred constraints are pending.
SET CONSTRAINTS ALL IMMEDIATE; TRUNCATE {{table}}

-- name: time_as_text
-- The timestamptz {{value}} as RFC 3339 spells it in UTC, which is how most sources do.
((to_json({{value}} AT TIME ZONE 'UTC') #>> '{}') || 'Z')

-- name: tell_other_writers
-- After a rewrite, the other collections that watch the table $3 can no longer tell their rows from a stranger's. Each
-- is to read everything, with the notice $4. $1 is the installation, and $2 the collection that has rewritten it.
UPDATE tidemark_load.writer SET lost_rows = true, next_read = 'all', next_notice = $4
WHERE target = $3::regclass AND (installation, collection) <> ($1, $2) AND known_writes IS NOT NULL
