-- name: find_plain_type
-- The type that column $2 of table $1 would have without the enums and domains that Tidemark has made.
SELECT to_json(tidemark_load.plain_type(atttypid, atttypmod)) FROM pg_attribute
WHERE attrelid = $1::regclass AND attname = $2

-- name: try_values
SELECT count({{value}}) FROM {{rows}} s
