-- name: find_primary_key
-- The columns are those that identify a row of the source, and not one of its versions.
SELECT json_build_object('name', conname, 'comment', obj_description(oid, 'pg_constraint'),
                         'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)
                                          AND attname <> '_tidemark_valid_from'))
FROM pg_constraint WHERE conrelid = $1::regclass AND contype = 'p'

-- name: drop_primary_key
-- Under a publication, rows can be changed only while they have some replica identity.
ALTER TABLE {{table}} DROP CONSTRAINT {{name}}, REPLICA IDENTITY FULL{{more_actions}}

-- name: add_primary_key
ALTER TABLE {{table}} ADD PRIMARY KEY ({{key}}), REPLICA IDENTITY DEFAULT{{more_actions}}

-- name: identify_by_all_columns
-- Without this, PostgreSQL refuses to delete from a table with no key once a publication covers it.
ALTER TABLE {{table}} REPLICA IDENTITY FULL{{more_actions}}

-- name: forget_file_rows
-- The ledger knows each file's rows by hashes of the old key.
DELETE FROM tidemark_load.ledger WHERE (installation, collection, target_table) = ({{owner}})
