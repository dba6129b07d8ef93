-- name: count_duplicates
-- How many values of the columns {{key}} are in more than one row.
SELECT COUNT(*) FROM (SELECT {{key}} FROM {{from}} GROUP BY {{key}} HAVING COUNT(*) > 1) duplicates
