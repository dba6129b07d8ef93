-- name: sqlite_latest_time
-- No offset puts the latest time more than two days before the highest text, so an index can find the few to compare.
-- Beside max(), a bare column is taken from the row that has the maximum.
SELECT {{it}} || '', max(julianday({{it}})) FROM {{from}}
WHERE {{it}} >= coalesce((SELECT date(max({{it}}), '-2 days') FROM {{from}} WHERE {{it}} >= ''), '')
  AND {{it}} GLOB '[0-9][0-9][0-9][0-9]-*'

-- name: sqlite_highest_number
-- Every number sorts before the empty text. Where there is none, any other value will do for the error.
SELECT coalesce((SELECT max({{it}}) FROM {{from}} WHERE {{it}} < ''), (SELECT max({{it}}) FROM {{from}}))
