-- In all of these, t is the table.

-- name: list_touched_keys
-- The keys of the rows that were deleted and, with {{takes_changed}}, of those that were changed.
(SELECT {{values}} FROM {{list}} UNION ALL SELECT {{values}} FROM {{staging}} WHERE {{takes_changed}})

-- name: compute_touched_keys
SELECT count(d.*) FROM {{keys}} d

-- name: store_touched_keys
CREATE UNLOGGED TABLE {{touched}} AS {{keys}}

-- name: is_touched
EXISTS (SELECT FROM {{touched}} d WHERE {{same_key}})

-- name: forget_touched_letters
DELETE FROM tidemark_load.dead_letter
WHERE (installation, collection, target_table) = ({{owner}}) AND key IN (SELECT {{letter_key}} FROM {{touched}} s)

-- name: count_deleted_hashes
CREATE UNLOGGED TABLE {{differences}} AS
SELECT {{hash}} AS _tidemark_hash, count(*) AS _tidemark_surplus FROM {{list}} GROUP BY 1

-- name: count_suspects
SELECT count(*) FROM {{table}} t WHERE {{suspects}}
