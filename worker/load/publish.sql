-- name: begin
-- A publisher that freezes with the table locked must not keep its readers waiting for the next run. And with the cost
-- that PostgreSQL assumes of spinning disks, it would scan a whole table to update one row in a hundred.
BEGIN;
SET LOCAL idle_in_transaction_session_timeout = '20s';
SELECT set_config('random_page_cost', '1.1', true) WHERE current_setting('random_page_cost') = '4'

-- name: needs_statistics
-- Whether $2 changed rows are a tenth or more of those that the table's statistics know of, as for autovacuum.
SELECT $2::bigint * 10 >= reltuples FROM pg_class WHERE oid = to_regclass($1)
