-- In all of these, t is the table and s the run's rows.

-- name: update_head
WITH changed AS (UPDATE {{table}} t SET {{assignments}} FROM

-- name: update_tail
    s WHERE {{changes}} RETURNING s.ctid AS tid)
SELECT count(DISTINCT tid) FROM changed

-- name: select_changed
SELECT * FROM {{rows}} s WHERE EXISTS (SELECT FROM {{table}} t WHERE {{changes}})

-- name: insert
INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE SELECT {{columns}} FROM
