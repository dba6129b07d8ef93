-- name: forget_seen
DELETE FROM tidemark_load.seen WHERE (installation, collection, target_table) = ({{owner}})

-- name: drop_seen
WITH brought AS (
    SELECT tid, print, row_number() OVER (PARTITION BY print) AS copy
    FROM (SELECT s.ctid AS tid, {{print}} AS print FROM {{rows}} s) prints
), noted AS (
    INSERT INTO tidemark_load.seen AS seen SELECT {{owner}}, print, max(copy) FROM brought GROUP BY print
    ON CONFLICT (installation, collection, target_table, print) DO UPDATE SET copies = excluded.copies
    WHERE seen.copies < excluded.copies
)
DELETE FROM {{rows}} WHERE ctid IN (
    SELECT tid FROM brought JOIN tidemark_load.seen USING (print)
    WHERE (installation, collection, target_table) = ({{owner}}) AND copy <= copies)
