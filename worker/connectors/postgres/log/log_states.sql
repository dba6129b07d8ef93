-- name: find_defaults
-- {column: the text of the value that ADD COLUMN gave to the rows that were there}. $1 is LogTable.files, since only the
-- partitions of a table have it. It is not kept for a volatile default, nor once the table has been rewritten.
SELECT coalesce(jsonb_object_agg(attname, (attmissingval::text::text[])[1]), '{}')
FROM pg_attribute
WHERE attrelid = ANY (ARRAY(SELECT json_object_keys($1)::oid)) AND atthasmissing AND NOT attisdropped
