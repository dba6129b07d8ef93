-- In all of these, t is the table and s the run's rows.

-- name: count_own
SELECT count(*) FROM (SELECT FROM {{table}} t WHERE {{own}} LIMIT {{enough}}) own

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

-- name: update_head
WITH changed AS (UPDATE {{table}} t SET {{assignments}} FROM

-- name: update_tail
    s WHERE {{changes}} RETURNING s.ctid AS tid)
SELECT count(DISTINCT tid) FROM changed

-- name: changes
-- *<> compares stored bytes. Unlike IS DISTINCT FROM it works for json and point, and tells 1.0 from 1.00.
{{same_key}} AND ({{is_marked}} OR NOT ({{same_etag}}) AND ROW({{old}})::record *<> ROW({{new}})::record)

-- name: select_changed
SELECT * FROM {{rows}} s WHERE EXISTS (SELECT FROM {{table}} t WHERE {{changes}})

-- name: may_be_outdated
-- A letter that has its key would have been removed by its own collection's newer row. Of any other, there is no telling.
EXISTS (SELECT FROM {{table}} t WHERE {{changes}})
AND NOT EXISTS (SELECT FROM tidemark_load.dead_letter d WHERE d.id = s._tidemark_row AND d.key = {{key}} AND {{is_alone}})

-- name: count_differing
SELECT count(*) FROM {{table}} t JOIN {{rows}} s ON {{same_key}} WHERE t.{{name}} IS DISTINCT FROM s.{{name}}

-- name: insert
INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE SELECT {{columns}} FROM

-- name: select_new
SELECT * FROM {{rows}} s WHERE NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})

-- name: select_unpaired
{{pairs}} SELECT * FROM {{rows}} s WHERE s.ctid IN (SELECT new FROM pairs WHERE old IS NULL)

-- name: refers_to_itself
SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1::regclass AND confrelid = conrelid)

-- name: pairs
-- With no key, equal rows are numbered on each side, and the nth of the run's is the nth of the
-- table's. NOT EXISTS would take a row's twin for the row itself, and lose it.
WITH held AS (
    SELECT part, tid, print, row_number() OVER (PARTITION BY print) AS copy
    FROM (SELECT t.tableoid AS part, t.ctid AS tid, {{old_print}} AS print FROM {{table}} t
          WHERE {{own}} AND ({{window}})) prints
), brought AS (
    SELECT tid, print, row_number() OVER (PARTITION BY print) AS copy
    FROM (SELECT s.ctid AS tid, {{new_print}} AS print FROM {{rows}} s) prints
), pairs AS (
    SELECT held.part, held.tid AS old, brought.tid AS new FROM held FULL JOIN brought USING (print, copy)
)

-- name: window
-- Equal rows have equal watermarks, so nothing below the run's lowest can have a pair.
t.{{name}} >= (SELECT s.{{name}} FROM {{rows}} s ORDER BY 1 LIMIT 1) OR t.{{name}} IS NULL

-- name: delete_unpaired
{{pairs}} DELETE FROM {{table}} t USING pairs p WHERE p.new IS NULL AND t.tableoid = p.part AND t.ctid = p.old

-- name: update_paired
{{pairs}} UPDATE {{table}} t SET {{assignments}} FROM pairs p JOIN {{rows}} s ON s.ctid = p.new
WHERE t.tableoid = p.part AND t.ctid = p.old AND ROW({{old}})::record *<> ROW({{new}})::record
