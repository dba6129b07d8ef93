-- name: keep_existing_tables
-- Those of the oids in $1 that still name a table.
SELECT coalesce(json_agg(id), '[]') FROM json_array_elements_text($1) AS id WHERE id::oid IN (SELECT oid FROM pg_class)
