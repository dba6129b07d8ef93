-- Table sets. A collection with `tables` syncs many tables in one run.
--
-- Each table is also a collection, NAME.TABLE, whose column `family` has the first name of the set. It keeps the
-- table's checkpoint, and can be run by itself. A set and each of its tables are *relatives*. Relatives write the same
-- rows, so they never run at the same time, and a run settles what its relatives have left in doubt.
--
-- A run of a set calls these functions, beside those of run.sql:
--
--   table_set_make_way()     as it starts
--   table_set_list_doubts()  before it settles, and table_set_resolve_doubts() after
--   table_set_list_known()   while it is planned; see table_set_known.sql
--   table_set_match()        once it has been planned, and then table_set_store() for the tables that are new
--   table_set_describe()     for each batch, which needs the checkpoints of its tables
--   table_set_record()       once tables have landed
--
-- table_runs.sql has the runs of a set that go table by table, and set_status.sql what is known of each table's health.

-- Returns the names of a set's tables or, for one of those, the name of its set.
CREATE FUNCTION tidemark.table_set_relatives(_collection text) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT name FROM tidemark.collection
    WHERE family = (SELECT first_name FROM tidemark.collection WHERE name = _collection)
    UNION ALL
    SELECT name FROM tidemark.collection
    WHERE first_name = (SELECT family FROM tidemark.collection WHERE name = _collection)
$$;

-- Whether a collection is a table set that has tables.
CREATE FUNCTION tidemark.table_set_exists(_collection text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT EXISTS (SELECT FROM tidemark.collection
                       WHERE family = (SELECT first_name FROM tidemark.collection WHERE name = _collection)));
END $$;

-- If _collection is a table of a set, locks the set's lease row. That puts the starts of all relatives in one order.
CREATE FUNCTION tidemark.table_set_lock(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.lease_lock(table_set.name)
    FROM tidemark.collection own
    JOIN tidemark.collection table_set ON table_set.first_name = own.family
    WHERE own.name = _collection;
END $$;

-- Raises TM001 if a relative of _collection is running. Otherwise sees to it that no earlier run of one can go on. The
-- caller has called table_set_lock(), and has locked the collection's own lease row.
CREATE FUNCTION tidemark.table_set_make_way(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.lease_require_free(collection), tidemark.lease_release(collection),
            tidemark.run_abandon(collection, NULL)
    FROM tidemark.lease
    WHERE run_id IS NOT NULL AND collection IN (SELECT tidemark.table_set_relatives(_collection));

    -- A retry of such a run would put older rows over those that are about to land. One that is in doubt keeps its plan
    -- until table_set_resolve_doubts().
    PERFORM tidemark.run_forget_plan(id)
    FROM tidemark.run
    WHERE plan IS NOT NULL AND pending IS NULL AND collection IN (SELECT tidemark.table_set_relatives(_collection));
END $$;

-- Renames the tables of the set that was called _old, and is now called _new. Raises TM001 if one of them is running. A
-- name that would be too long, or is taken, is left for the set's next run to see to.
CREATE FUNCTION tidemark.table_set_rename(_old text, _new text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.collection_rename(c.name, new_name)
    FROM tidemark.collection c, concat(_new, substr(c.name, length(_old) + 1)) AS new_name
    WHERE c.family = (SELECT first_name FROM tidemark.collection WHERE name = _new)
      AND starts_with(c.name, _old || '.')
      AND octet_length(new_name) <= 63
      AND NOT EXISTS (SELECT FROM tidemark.collection WHERE name = new_name);
END $$;

-- Works as checkpoint_set() does, for an operator who may have named a set or one of its tables. Resetting a set's
-- checkpoint resets those of its tables.
CREATE FUNCTION tidemark.table_set_set_checkpoint(_collection text, _value jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.table_set_lock(_collection);
    PERFORM tidemark.checkpoint_set(_collection, _value);
    PERFORM tidemark.table_set_make_way(_collection);

    IF NOT tidemark.table_set_exists(_collection) THEN
        -- If the set has landed unnoticed, recording that would undo the operator's change. Its position in the log is
        -- then unknown, and the old one would bring some changes a second time.
        PERFORM tidemark.run_forget_plan(id), tidemark.checkpoint_store(collection, NULL, NULL, NULL)
        FROM tidemark.run
        WHERE pending IS NOT NULL AND collection IN (SELECT tidemark.table_set_relatives(_collection));
    ELSIF _value IS NULL THEN
        PERFORM tidemark.checkpoint_set(name, NULL)
        FROM tidemark.table_set_relatives(_collection) AS name
        ORDER BY name;
    ELSE
        RAISE '"%" is a table set, whose tables each have a checkpoint', _collection
            USING ERRCODE = 'TM003', HINT = format('Name one of them, as %s.TABLE.', _collection);
    END IF;
END $$;

-- Returns the runs that may have landed tables which _run is about to load, as [{run, collection, load}] with the
-- collection's first name. They are its relatives' runs and, for a set, its own.
CREATE FUNCTION tidemark.table_set_list_doubts(_run bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    own_name text := (SELECT collection FROM tidemark.run WHERE id = _run);
BEGIN
    RETURN (
        SELECT coalesce(jsonb_agg(jsonb_build_object('run', r.id, 'collection', c.first_name, 'load', r.load)), '[]')
        FROM tidemark.run r
        JOIN tidemark.collection c ON c.name = r.collection
        WHERE r.pending IS NOT NULL
          AND (r.collection IN (SELECT tidemark.table_set_relatives(own_name))
               OR (r.collection = own_name AND tidemark.table_set_exists(own_name))));
END $$;

-- Ends the doubt about the runs of _run's relatives, as run_settle() does for those of its own collection. _receipts is
-- {first name: receipt}, which a worker has read after fencing each of those collections off.
CREATE FUNCTION tidemark.table_set_resolve_doubts(_run bigint, _token bigint, _receipts jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    doubt record;
BEGIN
    PERFORM tidemark.table_set_lock(collection) FROM tidemark.run WHERE id = _run;
    PERFORM tidemark.lease_require(_run, _token);

    FOR doubt IN
        SELECT r.id, r.load = receipt->>'load' AS has_landed, receipt->'counts' AS counts
        FROM jsonb_each(_receipts) AS found (first_name, receipt)
        JOIN tidemark.collection c USING (first_name)
        JOIN tidemark.run r ON r.collection = c.name AND r.pending IS NOT NULL
    LOOP
        IF doubt.has_landed THEN
            PERFORM tidemark.run_land(doubt.id, doubt.counts);
        ELSE
            PERFORM tidemark.run_forget_plan(doubt.id);
        END IF;
    END LOOP;
END $$;

-- Names the settings of _run, from which those of its set's tables are derived.
CREATE FUNCTION tidemark.table_set_name_settings(_run bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT collection || ' ' || sealed_id FROM tidemark.run WHERE id = _run
$$;

-- Names a few of the tables _names for a notice, and counts the rest.
CREATE FUNCTION tidemark.table_set_list_names(_names text[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN cardinality(_names) <= 4 THEN array_to_string(_names, ', ')
                ELSE format('%s and %s more tables', array_to_string(_names[:3], ', '), cardinality(_names) - 3) END
$$;

-- Takes note of the tables that the plan of _run has matched, which _tables has as {first name: definition}. A table
-- that is no longer among them keeps its checkpoint and its history, and is reported. Returns an array of the first
-- names of those that table_set_store() must be given, because they are new or their settings have changed.
CREATE FUNCTION tidemark.table_set_match(_run bigint, _token bigint, _tables jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_require(_run, _token);
    table_set text := (SELECT first_name FROM tidemark.collection WHERE name = lease_row.collection);
    settings text := tidemark.table_set_name_settings(_run);
    gone text[];
BEGIN
    UPDATE tidemark.run SET tables_covered = (SELECT count(*) FROM jsonb_object_keys(_tables)) WHERE id = _run;

    WITH noted AS (
        UPDATE tidemark.set_table SET gone_at = clock_timestamp()
        WHERE gone_at IS NULL
          AND collection = ANY (ARRAY(SELECT name FROM tidemark.collection
                                      WHERE family = table_set AND NOT _tables ? first_name))
        RETURNING collection
    )
    SELECT array_agg(collection ORDER BY collection) INTO gone FROM noted;

    IF gone IS NOT NULL THEN
        PERFORM tidemark.run_add_notices(_run, jsonb_build_array(
            tidemark.table_set_list_names(gone) || ': The table has left the source, or no longer matches. '
            || 'Its copy and its history stay.'));
    END IF;

    RETURN (
        SELECT coalesce(jsonb_agg(matched.first_name), '[]')
        FROM jsonb_each(_tables) AS matched (first_name, definition)
        WHERE (SELECT (t.definition, t.derived_from) = (matched.definition, settings) AND t.gone_at IS NULL
               FROM tidemark.collection c
               JOIN tidemark.set_table t ON t.collection = c.name
               WHERE c.first_name = matched.first_name) IS NOT TRUE);
END $$;

-- Stores tables of the set that _run is a run of. _entries are as collection_store() takes them, each with its
-- `definition`. An entry is skipped if a collection outside the set has its name.
CREATE FUNCTION tidemark.table_set_store(_run bigint, _token bigint, _entries jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_require(_run, _token);
    table_set text := (SELECT first_name FROM tidemark.collection WHERE name = lease_row.collection);
    settings text := tidemark.table_set_name_settings(_run);
    entry jsonb;
    stored tidemark.collection;
BEGIN
    FOR entry IN SELECT jsonb_array_elements(_entries) LOOP
        SELECT * INTO stored FROM tidemark.collection WHERE first_name = entry->>'first_name';
        CONTINUE WHEN FOUND AND stored.family IS DISTINCT FROM table_set;

        -- A table that is stored under another name, as after the set was renamed, is renamed too. The last argument
        -- lets a table lose its checkpoint without --reload.
        PERFORM tidemark.collection_store(
            entry || jsonb_build_object('family', table_set, 'renamed_from', nullif(stored.name, entry->>'name')),
            true);

        INSERT INTO tidemark.set_table (collection, definition, derived_from)
        VALUES (entry->>'name', entry->'definition', settings)
        ON CONFLICT (collection) DO UPDATE
        SET definition = excluded.definition, derived_from = excluded.derived_from, gone_at = NULL;
    END LOOP;
END $$;

-- Returns what a batch of _run must know about the tables whose first names are in the array _first_names, in that
-- order. An element is null for a table that the run is to leave alone: one that has landed under an earlier plan of
-- the run, or whose name belongs to a collection outside the set.
CREATE FUNCTION tidemark.table_set_describe(_run bigint, _token bigint, _first_names jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_require(_run, _token);
    is_full boolean := (SELECT full_read FROM tidemark.run WHERE id = _run);
BEGIN
    -- The batch leaves out a paused table, which may well have been resumed by the time that the run lands.
    UPDATE tidemark.set_table SET paused_in = _run
    WHERE collection = ANY (ARRAY(
        SELECT name FROM tidemark.collection
        WHERE family = (SELECT first_name FROM tidemark.collection WHERE name = lease_row.collection)
          AND paused_for = 'operator' AND _first_names ? first_name));

    RETURN (
        SELECT json_agg(
            (SELECT json_build_object('definition', t.definition,
                                      'is_paused', c.paused_for = 'operator',
                                      'checkpoint', p.value,
                                      'checkpoint_load', p.load,
                                      'bypassed', b.value,
                                      'bypassed_load', b.load,
                                      'is_set_by_operator', p.value IS NOT NULL AND p.run_id IS NULL)
             FROM tidemark.collection c
             JOIN tidemark.set_table t ON t.collection = c.name
             LEFT JOIN tidemark.checkpoint p ON p.collection = c.name AND NOT is_full
             LEFT JOIN tidemark.checkpoint b ON b.collection = c.name AND is_full AND b.load IS NOT NULL
             WHERE c.first_name = wanted.first_name AND t.run_id IS DISTINCT FROM _run)
            ORDER BY n)
        FROM jsonb_array_elements_text(_first_names) WITH ORDINALITY AS wanted (first_name, n));
END $$;

-- Adds one table's counts, as a publish gives them, to those of the set's run. Tenants may share a target table.
CREATE FUNCTION tidemark.table_set_add_counts(_run bigint, _rows_read bigint, _counts jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tidemark.run_table AS t
    SELECT * FROM tidemark.run_list_counts(_run, _rows_read, _counts)
    ON CONFLICT (run_id, target_table) DO UPDATE
    SET rows_read = t.rows_read + excluded.rows_read,
        rows_written = t.rows_written + excluded.rows_written,
        rows_unchanged = t.rows_unchanged + excluded.rows_unchanged,
        rows_skipped = t.rows_skipped + excluded.rows_skipped,
        rows_superseded = t.rows_superseded + excluded.rows_superseded,
        rows_rejected = t.rows_rejected + excluded.rows_rejected,
        rows_deleted = t.rows_deleted + excluded.rows_deleted;
END $$;

-- Records that tables have landed in the set's run _landed_run: makes their checkpoints current, and adds up their
-- counts and their notices. _tables is [{collection, load, checkpoint, rows_read, counts}], from their receipts. A
-- table that has been recorded already is passed over. The caller is the run _run, which may be a later one.
CREATE FUNCTION tidemark.table_set_record(_run bigint, _token bigint, _landed_run bigint, _tables jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    landed record;
    rows_recorded bigint := 0;
    notices jsonb := '{}'; -- {table: its notices}
BEGIN
    PERFORM tidemark.table_set_lock(collection) FROM tidemark.run WHERE id = _run;
    PERFORM tidemark.lease_require(_run, _token);
    IF NOT EXISTS (SELECT FROM tidemark.run WHERE id = _landed_run AND pending IS NOT NULL) THEN
        RETURN;
    END IF;

    FOR landed IN
        SELECT receipt.*, (SELECT name FROM tidemark.collection WHERE first_name = receipt.collection)
        FROM jsonb_to_recordset(_tables)
             AS receipt (collection text, load text, checkpoint jsonb, rows_read bigint, counts jsonb)
    LOOP
        UPDATE tidemark.set_table
        SET run_id = _landed_run,
            load = landed.load,
            last_data_at = CASE WHEN landed.counts @? '$.tables[*] ? (@.written + @.deleted > 0)'
                                THEN clock_timestamp() ELSE last_data_at END
        WHERE collection = landed.name AND load IS DISTINCT FROM landed.load;
        CONTINUE WHEN NOT FOUND;

        PERFORM tidemark.checkpoint_store(landed.name, nullif(landed.checkpoint, '{}'), _landed_run, landed.load);
        PERFORM tidemark.history_trim_checkpoints(landed.name);
        PERFORM tidemark.table_set_add_counts(_landed_run, landed.rows_read, landed.counts);
        UPDATE tidemark.collection
        SET deletes = landed.counts->>'deletes'
        WHERE name = landed.name AND deletes IS DISTINCT FROM landed.counts->>'deletes';

        rows_recorded := rows_recorded + landed.rows_read;
        IF landed.counts->'notices' <> '[]' THEN
            notices := notices || jsonb_build_object(landed.name, landed.counts->'notices');
        END IF;
    END LOOP;

    UPDATE tidemark.run SET rows_landed = rows_landed + rows_recorded WHERE id = _landed_run;
    PERFORM tidemark.run_sum_counts(_landed_run);

    -- With `land: each` the run may still fail, and the next success must then announce these rows.
    UPDATE tidemark.collection SET has_untold_rows = true
    WHERE name = (SELECT collection FROM tidemark.run WHERE id = _landed_run AND rows_written + rows_deleted > 0)
      AND announces IS NOT NULL;

    -- A notice that many tables have, as after a restart of the source, is given once.
    PERFORM tidemark.run_add_notices(_landed_run, jsonb_agg(tidemark.table_set_list_names(names) || ': ' || notice))
    FROM (SELECT notice, array_agg(name ORDER BY name) AS names
          FROM jsonb_each(notices) AS of_table (name, list), jsonb_array_elements_text(list) AS notice
          GROUP BY notice
          ORDER BY names) AS grouped;
END $$;

-- Returns how a set follows deletes, which is the least among its tables. NULL for any other collection.
CREATE FUNCTION tidemark.table_set_deletes(_collection text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT deletes
        FROM tidemark.collection c
        WHERE family = (SELECT first_name FROM tidemark.collection WHERE name = _collection)
          AND NOT EXISTS (SELECT FROM tidemark.set_table WHERE collection = c.name AND gone_at IS NOT NULL)
        ORDER BY array_position('{never,tombstones,complete_reads,every_run}', deletes)
        LIMIT 1);
END $$;
