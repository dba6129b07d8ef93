-- In all of these, t is the table and s the run's rows.

-- name: bury
WITH buried AS (
    {{remove}} WHERE {{own}} AND EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}} AND s._tidemark_deleted)
    RETURNING {{key}}
)
SELECT count(DISTINCT buried.*) FROM buried

-- name: remove_absent
{{remove}} WHERE {{expected}} AND NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})

-- name: remove_absent_twice
{{remove}} WHERE {{expected}} AND NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})
AND EXISTS (SELECT FROM tidemark_load.absent a WHERE (a.installation, a.collection, a.target_table, a.key) = ({{owner}}, {{print}}))

-- name: forget_absent
DELETE FROM tidemark_load.absent WHERE (installation, collection, target_table) = ({{owner}})

-- name: note_absent
INSERT INTO tidemark_load.absent
SELECT {{owner}}, {{print}} FROM {{table}} t WHERE {{own}} AND NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})
ON CONFLICT DO NOTHING

-- name: remove_repeated
{{remove}} WHERE (t.tableoid, t.ctid) IN (
    SELECT part, tid FROM (SELECT t.tableoid AS part, t.ctid AS tid, row_number() OVER (PARTITION BY {{key}}) AS copy
                           FROM {{table}} t WHERE {{expected}}) copies
    WHERE copy > 1)

-- name: changes
-- *<> compares stored bytes. Unlike IS DISTINCT FROM it works for json and point, and tells 1.0 from 1.00.
{{same_key}} AND ({{is_marked}} OR NOT ({{same_etag}}) AND ROW({{old}})::record *<> ROW({{new}})::record)

-- name: may_be_outdated
-- A letter that has its key would have been removed by its own collection's newer row. Of any other, there is no telling.
EXISTS (SELECT FROM {{table}} t WHERE {{changes}})
AND NOT EXISTS (SELECT FROM tidemark_load.dead_letter d WHERE d.id = s._tidemark_row AND d.key = {{key}} AND {{is_alone}})

-- name: count_differing
SELECT count(*) FROM {{table}} t JOIN {{rows}} s ON {{same_key}}
WHERE t.{{name}} IS DISTINCT FROM s.{{name}} AND NOT {{is_tombstone}}

-- name: select_new
SELECT * FROM {{rows}} s WHERE NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})

-- name: live_rows
(SELECT *, ctid AS _tidemark_tid FROM {{rows}} s WHERE NOT {{is_tombstone}})

-- name: apply_at_once
-- Steps for change_run_steps(). None may be inlined, since the planner walks the whole statement for each that is.
-- PostgreSQL runs the steps of a WITH in no set order. So each counts the rows of the one before, which finishes that.
buried_{{n}} AS (
    {{remove}} WHERE {{own}} AND EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}} AND {{is_tombstone}}) RETURNING {{key}}
), absent_{{n}} AS (
    {{remove}} WHERE {{expected}} AND NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}}) RETURNING 1
), removed_{{n}} AS (
    SELECT (SELECT count(DISTINCT buried_{{n}}.*) FROM buried_{{n}}) AS buried,
           (SELECT count(*) FROM absent_{{n}}) AS absent
), {{update_step}}, inserted_{{n}} AS (
    INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE SELECT {{columns}} FROM {{live}} s
    WHERE (SELECT buried + absent + (SELECT count(*) FROM changed_{{n}}) FROM removed_{{n}}) >= 0
      AND NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})
    RETURNING 1
), counts_{{n}} AS MATERIALIZED (
    SELECT json_build_object('buried', buried, 'absent', absent,
                             'updated', (SELECT count(DISTINCT changed_{{n}}.*) FROM changed_{{n}}),
                             'inserted', (SELECT count(*) FROM inserted_{{n}}))
    FROM removed_{{n}}
)

-- name: update_step
changed_{{n}} AS (
    UPDATE {{table}} t SET {{assignments}} FROM {{live}} s
    WHERE (SELECT buried + absent FROM removed_{{n}}) >= 0 AND {{changes}}
    RETURNING s._tidemark_tid
)

-- name: reinsert_step
taken_{{n}} AS (
    DELETE FROM {{table}} t USING {{live}} s WHERE (SELECT buried + absent FROM removed_{{n}}) >= 0 AND {{changes}}
    RETURNING {{values}}, s._tidemark_tid
), put_back_{{n}} AS (
    INSERT INTO {{table}} ({{names}}) OVERRIDING SYSTEM VALUE SELECT {{names}} FROM taken_{{n}}
    WHERE (SELECT count(*) FROM taken_{{n}}) >= 0
    RETURNING 1
), changed_{{n}} AS (
    SELECT _tidemark_tid FROM taken_{{n}} WHERE (SELECT count(*) FROM put_back_{{n}}) >= 0
)

-- name: find_placeholders
-- {column: SQL} for those of the columns $2, less the key $3, that a unique index of the table $1 depends on.
-- Different values get different placeholders, which no real row is likely to have. NULL will not do where a foreign key
-- passes updates on, because the referring rows would not follow the second update.
SELECT jsonb_strip_nulls(coalesce(jsonb_object_agg(attname, CASE
    WHEN NOT attnotnull AND NOT EXISTS (SELECT FROM pg_constraint
                                        WHERE confrelid = attrelid AND attnum = ANY (confkey) AND confupdtype = 'c') THEN 'NULL'
    WHEN typcategory = 'N' THEN format('-1 - t.%I', attname)
    WHEN typcategory = 'S' OR typname = 'uuid' THEN format('md5(t.%I::text)::%s', attname, format_type(atttypid, atttypmod))
    END), '{}'))
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
WHERE attrelid = $1::regclass AND $2::jsonb ? attname AND NOT $3::jsonb ? attname AND EXISTS (
    SELECT FROM pg_index
    WHERE indrelid = attrelid AND indisunique
      AND (attnum = ANY (indkey) OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid
                                                                    AND refobjid = attrelid AND refobjsubid = attnum)))

-- name: park
UPDATE {{table}} t SET {{name}} = {{placeholder}} FROM {{rows}} s
WHERE {{changes}} AND NOT {{is_tombstone}} AND ROW(t.{{name}})::record *<> ROW({{value}})::record
