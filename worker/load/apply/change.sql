-- In all of these, t is the table and s the run's rows.

-- name: update_head
UPDATE {{table}} t SET {{assignments}} FROM

-- name: update_tail
    s WHERE {{changes}}

-- name: counting_head
-- Goes around an update, and counts the run's rows that it has used, each of which may match several of the table's.
WITH changed AS ({{head}}

-- name: counting_tail
    {{tail}} RETURNING s.ctid AS tid)
SELECT count(DISTINCT tid) FROM changed

-- name: select_changed
SELECT * FROM {{rows}} s WHERE EXISTS (SELECT FROM {{table}} t WHERE {{changes}})

-- name: insert
INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE SELECT {{columns}} FROM
