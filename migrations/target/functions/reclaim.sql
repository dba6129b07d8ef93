-- Attaches a collection's record of a table, which is a row of tidemark_load.writer, to that table again.
--
-- A record is found by its installation, its collection and the table's oid. The two come apart in two cases:
--
-- 1. Tidemark's own database is new, as in a CI job, and so has another installation id. The new installation takes
--    over the record of the one before it. It must have a collection of the same name on the same source, and must not
--    have published anything yet. So of two installations that both keep running, neither takes the table from the
--    other a second time.
--
-- 2. The table has been replaced under its name, as by a restore, and so has another oid. It counts as the same table
-- if
--    it has the comment that Tidemark gave it, or exactly the number of rows and the columns that it had. Any other
--    table of that name may be the user's own, so no row is deleted from it unasked. Either way its rows may be old
--    ones, and every collection that writes it reads everything.
--
-- _label is the table's name as schema.table, _source_hash stands for the collection's source, and _comment is the
-- sentence with which Tidemark ends the table's comment.
CREATE OR REPLACE FUNCTION tidemark_load.reclaim(
    _installation uuid, _collection text, _table regclass, _label text, _source_hash text, _comment text)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    predecessor uuid;
    loose_record tidemark_load.writer;
    is_same_table boolean;
BEGIN
    -- Case 1. If there are several earlier installations, the one that published last is the predecessor.
    SELECT w.installation INTO predecessor
    FROM tidemark_load.writer w
    LEFT JOIN tidemark_load.receipt r USING (installation, collection)
    WHERE w.installation <> _installation
      AND w.collection = _collection
      AND w.target_table = _label
      AND w.source_hash = _source_hash
      -- This installation has no record of the table, and has never published the collection.
      AND NOT EXISTS (SELECT FROM tidemark_load.writer
                      WHERE installation = _installation AND collection = _collection AND target_table = _label)
      AND NOT EXISTS (SELECT FROM tidemark_load.receipt
                      WHERE installation = _installation AND collection = _collection AND load IS NOT NULL)
    ORDER BY r.published_at DESC NULLS LAST
    LIMIT 1;

    -- The record comes with the list of which file gave which rows, and with the dead letters.
    IF FOUND THEN
        UPDATE tidemark_load.writer SET installation = _installation
        WHERE (installation, collection, target_table) = (predecessor, _collection, _label);

        UPDATE tidemark_load.ledger SET installation = _installation
        WHERE (installation, collection, target_table) = (predecessor, _collection, _label);

        -- A file's position has its place in the order of files, and the digest by which it is known when renamed.
        UPDATE tidemark_load.position p SET installation = _installation
        WHERE (installation, collection) = (predecessor, _collection) AND value ? 'arrived'
          AND NOT EXISTS (SELECT FROM tidemark_load.position WHERE (installation, collection) = (_installation, _collection));

        UPDATE tidemark_load.dead_letter SET installation = _installation
        WHERE (installation, collection, target_table) = (predecessor, _collection, _label);
    END IF;

    -- Case 2, for each collection that has a record under the table's name, but none under its present oid.
    FOR loose_record IN
        SELECT DISTINCT ON (installation, collection) *
        FROM tidemark_load.writer w
        WHERE target_table = _label
          AND NOT EXISTS (SELECT FROM tidemark_load.writer
                          WHERE (installation, collection, target) = (w.installation, w.collection, _table))
    LOOP
        is_same_table := right(obj_description(_table, 'pg_class'), length(_comment)) IS NOT DISTINCT FROM _comment;

        -- Without the comment, the table must have every column that the last run loaded, and as many rows as it left.
        IF NOT is_same_table
           AND loose_record.loaded <@ (SELECT jsonb_agg(attname) FROM pg_attribute WHERE attrelid = _table)
        THEN
            EXECUTE format('SELECT count(*) IS NOT DISTINCT FROM $1 FROM %s', _table)
            INTO is_same_table
            USING loose_record.table_rows;
        END IF;

        -- lost_rows makes the next run read everything. If the table is another one, the collection did not create it
        -- or any of its columns, and has yet to prove that it may delete rows from it.
        UPDATE tidemark_load.writer
        SET target = _table,
            lost_rows = true,
            column_numbers = NULL,
            known_writes = NULL,
            created = created AND is_same_table,
            columns = CASE WHEN is_same_table THEN columns ELSE '{}' END,
            not_null = CASE WHEN is_same_table THEN not_null END,
            standing = CASE WHEN is_same_table OR standing = 'foreign' THEN standing ELSE 'unproven' END
        WHERE (installation, collection, target) =
              (loose_record.installation, loose_record.collection, loose_record.target);
    END LOOP;
END $$;
