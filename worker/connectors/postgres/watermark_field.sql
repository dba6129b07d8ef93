-- name: find_extreme
-- The lowest (ASC) or highest (DESC) value of a column among the rows that meet a filter, as text.
SELECT to_json({{column}}::text) FROM {{from}} WHERE ({{filter}}) AND {{column}} IS NOT NULL
ORDER BY {{column}} {{direction}} LIMIT 1

-- name: unix_time_now
-- The present as a Unix time with $1 units in a second, as text.
SELECT to_json(floor(extract(epoch FROM clock_timestamp()) * $1::bigint)::text)
