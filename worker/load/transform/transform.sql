-- name: has_rows
SELECT EXISTS (SELECT FROM {{rows}} s)::integer

-- name: meets_condition
-- The user's {{condition}} sees the row as `source`, with the typed {{columns}} and none of Tidemark's tags. A
-- tombstone always passes, since it has too few fields to be judged by.
CASE WHEN {{is_tombstone}} THEN true ELSE (SELECT {{condition}} FROM (SELECT {{columns}}) source) END
