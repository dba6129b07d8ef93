-- name: find_boundaries
-- Sorts the rows by {{columns}}, and deals them into equal parts of at most {{rows_per_part}}, but into no more than
-- {{most_parts}}. Returns the first row of each part but the first, as a list of SQL literals, or null if there is only
-- one part. Row n belongs to part n * parts / total, so a part begins wherever that number goes up.
SELECT json_agg(boundary ORDER BY n)
FROM (SELECT *, least(ceil(total / {{rows_per_part}}::numeric), {{most_parts}})::bigint AS parts
      FROM (SELECT concat_ws(', ', {{literals}}) AS boundary,
                   row_number() OVER (ORDER BY {{columns}}) - 1 AS n, count(*) OVER () AS total
            FROM {{from}} {{sample}} WHERE ({{filter}}) AND num_nulls({{columns}}) = 0) numbered) sized
WHERE n > 0 AND n * parts / total > (n - 1) * parts / total

-- name: is_plain_plan
-- Whether the query plan $1, from EXPLAIN, only scans, joins and groups, and passes on nothing but stored
-- columns and constants. An output that has a parenthesis in it is computed.
SELECT NOT EXISTS (
    SELECT FROM jsonb_path_query($1, 'strict $.**."Node Type"', silent => true) node
    WHERE node #>> '{}' !~ '^((Seq|Index|Index Only|Subquery) Scan|Bitmap.*|.*(Append|Join|Sort)|Gather.*|Nested Loop)$'
      AND node #>> '{}' NOT IN ('Hash', 'Materialize', 'Memoize', 'Result', 'Aggregate', 'Group')
) AND NOT EXISTS (
    SELECT FROM jsonb_path_query($1, 'strict $.**.Output[*]', silent => true) output
    WHERE output #>> '{}' ~ '\(|CURRENT_|LOCALTIME'
)
