-- In all of these, t is the table.

-- name: count_where
SELECT count(*) FROM {{table}} t WHERE {{live}} AND ({{condition}})

-- name: forget_namesakes
DELETE FROM tidemark_load.writer WHERE installation <> $1 AND collection = $2 AND target = $3::regclass
