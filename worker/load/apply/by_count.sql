-- In all of these, t is the table and s the run's rows.

-- name: pairs
-- Equal rows are numbered on each side, and the nth of the run's is the nth of the table's. NOT EXISTS would take a
-- row's twin for the row itself, and lose it.
WITH held AS (
    SELECT part, tid, print, row_number() OVER (PARTITION BY print) AS copy
    FROM (SELECT t.tableoid AS part, t.ctid AS tid, {{old_print}} AS print FROM {{table}} t
          WHERE {{own}} AND ({{condition}})) prints
), brought AS (
    SELECT tid, print, row_number() OVER (PARTITION BY print) AS copy
    FROM (SELECT s.ctid AS tid, {{new_print}} AS print FROM {{rows}} s) prints
), pairs AS (
    SELECT held.part, held.tid AS old, brought.tid AS new FROM held FULL JOIN brought USING (print, copy)
)

-- name: window
-- Equal rows have equal watermarks, so nothing below the run's lowest can have a pair.
t.{{name}} >= (SELECT s.{{name}} FROM {{rows}} s ORDER BY 1 LIMIT 1) OR t.{{name}} IS NULL

-- name: list_unpaired
CREATE UNLOGGED TABLE {{unpaired}} AS {{pairs}} SELECT * FROM pairs WHERE old IS NULL OR new IS NULL AND {{removes}}

-- name: select_unpaired
SELECT * FROM {{rows}} s WHERE s.ctid IN (SELECT new FROM {{unpaired}})

-- name: delete_unpaired
DELETE FROM {{table}} t USING {{unpaired}} p WHERE t.tableoid = p.part AND t.ctid = p.old

-- name: update_paired
{{pairs}} UPDATE {{table}} t SET {{assignments}} FROM pairs p JOIN {{rows}} s ON s.ctid = p.new
WHERE t.tableoid = p.part AND t.ctid = p.old AND ROW({{old}})::record *<> ROW({{new}})::record
