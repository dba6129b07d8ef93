-- name: create_tables
-- `seen` has the hash of each row that has been read, with the chain of batches that first gave it.
BEGIN;
CREATE TEMPORARY TABLE chunk ({{columns}});
CREATE TEMPORARY TABLE kept (LIKE chunk);
CREATE TEMPORARY TABLE seen (hash text PRIMARY KEY, chain bigint)

-- name: drop_overlap
-- Removes the rows of the chunk, which is from chain $1, that another chain has given already. Equal rows within one
-- chain stay, because the source then really has both.
WITH noted AS (INSERT INTO seen SELECT DISTINCT md5(c::text), $1::bigint FROM chunk c ON CONFLICT DO NOTHING)
DELETE FROM chunk c WHERE (SELECT chain FROM seen WHERE hash = md5(c::text)) <> $1
