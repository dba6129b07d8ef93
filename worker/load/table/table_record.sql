-- name: write_record
-- Inserts or replaces a record. $1 is the installation, $2 the collection, $3 the table, and $4 a JSON object with the
-- other columns of tidemark_load.writer, but for those that describe the table as it is now.
WITH forgotten AS (
    -- The collection's records of tables that have been dropped, or that once had this name.
    DELETE FROM tidemark_load.writer
    WHERE installation = $1 AND collection = $2 AND target <> $3::regclass
      AND (target_table = $4::jsonb->>'target_table' OR NOT EXISTS (SELECT FROM pg_class WHERE oid = target))
), forgotten_predecessors AS (
    -- What an earlier installation knew of a dropped table of this name. A later installation would otherwise take that
    -- record for another writer's.
    DELETE FROM tidemark_load.writer
    WHERE installation <> $1 AND collection = $2 AND NOT EXISTS (SELECT FROM pg_class WHERE oid = target)
      AND target_table = $4::jsonb->>'target_table' AND source_hash = $4::jsonb->>'source_hash'
)
INSERT INTO tidemark_load.writer
SELECT * FROM jsonb_populate_record(NULL::tidemark_load.writer, $4::jsonb || jsonb_build_object(
    'installation', $1::uuid,
    'collection', $2::text,
    'target', $3::regclass::oid,
    'left_rows', EXISTS (SELECT FROM {{table}}),
    'filenode', pg_relation_filenode($3::regclass),
    'column_numbers', (SELECT jsonb_object_agg(attname, attnum) FROM pg_attribute
                       WHERE attrelid = $3::regclass AND $4::jsonb->'loaded' ? attname)))
ON CONFLICT (installation, collection, target) DO UPDATE
SET (created, left_rows, lost_rows, columns, fields, loaded, scope, target_table, source_hash, identity, standing, key,
     ever_loaded, column_ids, source_rows, next_read, next_notice, filenode, column_numbers, table_rows, deleted_tuples,
     known_writes, type_parts, has_images, masks, found_masks, not_null, lacks_not_null, comments, indexes,
     lacks_indexes, told, scan_due_ms) = (
    excluded.created, excluded.left_rows, excluded.lost_rows, excluded.columns, excluded.fields, excluded.loaded,
    excluded.scope, excluded.target_table, excluded.source_hash, excluded.identity, excluded.standing, excluded.key,
    excluded.ever_loaded, excluded.column_ids, excluded.source_rows, excluded.next_read, excluded.next_notice,
    excluded.filenode, excluded.column_numbers, excluded.table_rows, excluded.deleted_tuples, excluded.known_writes,
    excluded.type_parts, excluded.has_images, excluded.masks, excluded.found_masks, excluded.not_null,
    excluded.lacks_not_null, excluded.comments, excluded.indexes, excluded.lacks_indexes, excluded.told,
    excluded.scan_due_ms)

-- name: ask_for_read
-- $1 is the installation, $2 the collection, and $3 the table. If it has no record, nothing changes.
UPDATE tidemark_load.writer SET next_read = $4, next_notice = $5, lost_rows = lost_rows OR $6
WHERE installation = $1 AND collection = $2 AND target = to_regclass($3)
