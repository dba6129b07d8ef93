-- In tidemark_load.seen, the column `print` is the hash of one of the source's rows.

-- name: copy_staging
CREATE UNLOGGED TABLE {{copy}} AS TABLE {{staging}}

-- name: forget_seen
DELETE FROM tidemark_load.seen WHERE (installation, collection, target_table) = ({{owner}})

-- name: drop_seen
-- Deletes from {{rows}} as many copies of each row as earlier runs have brought, and notes how many this run brings.
-- The DELETE sees tidemark_load.seen as it was before the INSERT, because both are parts of one statement.
WITH brought AS (
    SELECT tid, print, row_number() OVER (PARTITION BY print) AS copy
    FROM (SELECT s.ctid AS tid, {{row_hash}} AS print FROM {{rows}} s) hashed
), noted AS (
    INSERT INTO tidemark_load.seen AS seen
    SELECT {{owner}}, print, max(copy) FROM brought GROUP BY print
    ON CONFLICT (installation, collection, target_table, print) DO UPDATE SET copies = excluded.copies
    WHERE seen.copies < excluded.copies
)
DELETE FROM {{rows}}
WHERE ctid IN (
    SELECT tid FROM brought JOIN tidemark_load.seen USING (print)
    WHERE (installation, collection, target_table) = ({{owner}}) AND copy <= copies)
