-- Attaches a collection's row of tidemark_load.writer to its table again, where the two have come apart.
--
-- A new installation, as in a CI job with a fresh database, takes over from the one before it. It must have a collection
-- of the same name on the same source, and must not have published anything yet. So of two installations that both
-- keep running, neither takes the table from the other a second time.
--
-- A table that has been replaced under its name is the same table if it has the comment that Tidemark gave it, or
-- exactly the rows' count and the columns that it had. Any other table of that name may be the user's own, so no row
-- is deleted from it unasked. Either way its rows may be old ones, and every collection that writes it reads everything.
CREATE OR REPLACE FUNCTION tidemark_load.reclaim(
    _installation uuid, _collection text, _table regclass, _label text, _source_hash text, _comment text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    predecessor uuid;
    loose tidemark_load.writer;
    is_same boolean;
BEGIN
    SELECT w.installation INTO predecessor
    FROM tidemark_load.writer w LEFT JOIN tidemark_load.receipt r USING (installation, collection)
    WHERE w.installation <> _installation AND w.collection = _collection AND w.target_table = _label
      AND w.source_hash = _source_hash
      AND NOT EXISTS (SELECT FROM tidemark_load.writer
                      WHERE installation = _installation AND collection = _collection AND target_table = _label)
      AND NOT EXISTS (SELECT FROM tidemark_load.receipt
                      WHERE installation = _installation AND collection = _collection AND load IS NOT NULL)
    ORDER BY r.published_at DESC NULLS LAST LIMIT 1;
    IF FOUND THEN
        UPDATE tidemark_load.writer SET installation = _installation
        WHERE (installation, collection, target_table) = (predecessor, _collection, _label);
        UPDATE tidemark_load.ledger SET installation = _installation
        WHERE (installation, collection, target_table) = (predecessor, _collection, _label);
        UPDATE tidemark_load.dead_letter SET installation = _installation
        WHERE (installation, collection, target_table) = (predecessor, _collection, _label);
    END IF;

    FOR loose IN
        SELECT DISTINCT ON (installation, collection) * FROM tidemark_load.writer w
        WHERE target_table = _label
          AND NOT EXISTS (SELECT FROM tidemark_load.writer
                          WHERE (installation, collection, target) = (w.installation, w.collection, _table))
    LOOP
        is_same := obj_description(_table, 'pg_class') IS NOT DISTINCT FROM _comment;
        IF NOT is_same AND loose.loaded <@ (SELECT jsonb_agg(attname) FROM pg_attribute WHERE attrelid = _table) THEN
            EXECUTE format('SELECT count(*) IS NOT DISTINCT FROM $1 FROM %s', _table) INTO is_same USING loose.table_rows;
        END IF;

        UPDATE tidemark_load.writer
        SET target = _table, lost_rows = true, column_numbers = NULL, known_writes = NULL,
            created = created AND is_same,
            columns = CASE WHEN is_same THEN columns ELSE '{}' END,
            standing = CASE WHEN is_same OR standing = 'foreign' THEN standing ELSE 'unproven' END
        WHERE (installation, collection, target) = (loose.installation, loose.collection, loose.target);
    END LOOP;
END $$;
