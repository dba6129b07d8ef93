-- name: create_tables
BEGIN;
CREATE TEMPORARY TABLE chunk ({{columns}});
CREATE TEMPORARY TABLE kept (LIKE chunk);
CREATE TEMPORARY TABLE seen (print text PRIMARY KEY, series bigint)

-- name: drop_overlap
WITH noted AS (INSERT INTO seen SELECT DISTINCT md5(c::text), $1::bigint FROM chunk c ON CONFLICT DO NOTHING)
DELETE FROM chunk c WHERE (SELECT series FROM seen WHERE print = md5(c::text)) <> $1
