-- name: sqlite_latest_time
-- The latest time in a column of SQLite's, as the text that it is stored as. Texts with different offsets do not sort
-- as their times do. But no offset puts the latest time more than two days before the highest text, so an index can
-- find the few to compare. Beside max(), SQLite takes a bare column from the row that has the maximum.
SELECT {{column}} || '', max(julianday({{column}})) FROM {{from}}
WHERE {{column}} >= coalesce((SELECT date(max({{column}}), '-2 days') FROM {{from}} WHERE {{column}} >= ''), '')
  AND {{column}} GLOB '[0-9][0-9][0-9][0-9]-*'

-- name: sqlite_highest_number
-- The highest number in a column of SQLite's, in which every number sorts before the empty text. If the column has no
-- number, this gives any other value, for the error to quote.
SELECT coalesce((SELECT max({{column}}) FROM {{from}} WHERE {{column}} < ''), (SELECT max({{column}}) FROM {{from}}))
