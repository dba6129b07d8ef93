-- name: find_boundaries
-- The first row of each part but the first, as a list of literals.
SELECT json_agg(boundary ORDER BY n)
FROM (SELECT *, least(ceil(total / {{rows_per_part}}::numeric), {{most_parts}})::bigint AS parts
      FROM (SELECT concat_ws(', ', {{literals}}) AS boundary,
                   row_number() OVER (ORDER BY {{columns}}) - 1 AS n, count(*) OVER () AS total
            FROM {{from}} {{sample}} WHERE ({{filter}}) AND num_nulls({{columns}}) = 0) numbered) sized
WHERE n > 0 AND n * parts / total > (n - 1) * parts / total

-- name: is_plain_plan
-- Whether a plan only scans, joins and groups, and passes on nothing but stored columns and constants.
SELECT NOT EXISTS (
    SELECT FROM jsonb_path_query($1, 'strict $.**."Node Type"', silent => true) node
    WHERE node #>> '{}' !~ '^((Seq|Index|Index Only|Subquery) Scan|Bitmap.*|.*(Append|Join|Sort)|Gather.*|Nested Loop)$'
      AND node #>> '{}' NOT IN ('Hash', 'Materialize', 'Memoize', 'Result', 'Aggregate', 'Group')
) AND NOT EXISTS (
    SELECT FROM jsonb_path_query($1, 'strict $.**.Output[*]', silent => true) output
    WHERE output #>> '{}' ~ '\(|CURRENT_|LOCALTIME'
)
