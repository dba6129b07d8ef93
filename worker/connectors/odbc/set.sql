-- name: mysql_list_creations
-- Each table's database, name and time of creation.
SELECT table_schema, table_name, create_time FROM information_schema.tables
WHERE table_type <> 'VIEW' AND {{filter}}

-- name: mysql_find_creation
-- The parameters are the schema, or NULL for the current one, and the table.
SELECT table_schema, table_name, create_time FROM information_schema.tables
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?

-- name: postgresql_is_replaced
-- Whether the table, or a partition or a child of it, is no longer stored as the snapshot has it. The catalog's tables
-- are read in the snapshot, whereas its functions tell of the present.
WITH RECURSIVE named AS (
    SELECT CAST(CAST(? AS text) AS regclass) AS id
), family AS (
    SELECT id::oid FROM named
    UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id
), partitions AS (
    SELECT relid::oid AS id FROM named, pg_partition_tree(named.id)
)
SELECT coalesce(bool_or(
           c.oid IS NULL OR c.relfilenode <> coalesce(pg_relation_filenode(c.oid), 0)
           OR (c.relispartition AND partitions.id IS NULL)
           OR (c.oid = named.id AND (pg_identify_object_as_address('pg_class'::regclass, c.oid, 0)).object_names[2]
                                    <> c.relname)), false)::integer
FROM family FULL JOIN partitions USING (id) LEFT JOIN pg_class c ON c.oid = family.id CROSS JOIN named
