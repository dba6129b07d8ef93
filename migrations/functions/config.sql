-- Stores the connections and collections of a tidemark.yaml.
--
-- The coordinator passes each as an entry: a JSON object whose members are named after the columns of its table, with
-- the encrypted settings as {label, sealed} (see sealed.sql). Two hashes in an entry tell what has changed:
--
--   digest     covers all the settings
--   identity   covers only a collection's settings that give its checkpoint a meaning
--
-- The functions report each change as 'added', 'changed', 'renamed', 'unchanged' or 'removed'.

-- Makes changes of settings happen one at a time, and keeps every run from starting or changing until the transaction
-- ends. So a run that starts at about the same moment either is seen by the change, or sees the new settings.
CREATE FUNCTION tidemark.config_lock() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM tidemark.installation FOR UPDATE;
    PERFORM FROM tidemark.lease ORDER BY collection FOR UPDATE;
END $$;

-- Adds or updates a connection from its entry, and returns the change.
CREATE FUNCTION tidemark.connection_store(_entry jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    stored tidemark.connection; -- all NULL for a new connection
    given tidemark.connection := jsonb_populate_record(NULL::tidemark.connection, _entry);
BEGIN
    SELECT * INTO stored FROM tidemark.connection WHERE name = given.name;
    IF stored.digest = given.digest THEN
        RETURN 'unchanged';
    END IF;

    INSERT INTO tidemark.connection (name, type, concurrency, digest, sealed_id)
    VALUES (given.name, given.type, given.concurrency, given.digest, tidemark.sealed_store(_entry))
    ON CONFLICT (name) DO UPDATE
    SET (type, concurrency, digest, sealed_id) =
        (excluded.type, excluded.concurrency, excluded.digest, excluded.sealed_id);
    PERFORM tidemark.sealed_discard(ARRAY[stored.sealed_id]);

    -- The new settings may have another rate and other credentials, so what the old ones led to no longer holds.
    DELETE FROM tidemark.budget WHERE connection = given.name;
    UPDATE tidemark.collection
    SET paused_for = NULL
    WHERE paused_for = 'credentials' AND given.name IN (source, target, sink);

    RETURN CASE WHEN stored.name IS NULL THEN 'added' ELSE 'changed' END;
END $$;

-- Renames the collection _old to _new, and returns true. Returns false if there is no collection _old, as when the
-- renaming is already done or _old is NULL. Raises TM003 if both names are taken, and TM001 if _old is running.
CREATE FUNCTION tidemark.collection_rename(_old text, _new text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM tidemark.collection WHERE name = _old) THEN
        RETURN false;
    ELSIF EXISTS (SELECT FROM tidemark.collection WHERE name = _new) THEN
        RAISE '"%" cannot be renamed to "%", which is already stored', _old, _new
            USING ERRCODE = 'TM003', HINT = 'Remove one of the two with: tidemark apply --prune';
    END IF;

    -- The foreign keys carry the new name to the collection's runs, checkpoint, lease and schedules.
    PERFORM tidemark.lease_require_free(_old);
    UPDATE tidemark.collection SET name = _new WHERE name = _old;
    PERFORM tidemark.table_set_rename(_old, _new);
    RETURN true;
END $$;

-- Adds, renames or updates a collection from its entry, and returns the change. If the collection's identity has
-- changed, its checkpoint is reset. That raises TM003 unless _reload allows it, and TM001 if the collection is running.
CREATE FUNCTION tidemark.collection_store(_entry jsonb, _reload boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    given tidemark.collection := jsonb_populate_record(NULL::tidemark.collection, _entry);
    was_renamed boolean := tidemark.collection_rename(_entry->>'renamed_from', given.name);
    stored tidemark.collection; -- all NULL for a new collection, so that no branch below is taken
BEGIN
    -- A collection's first name outlasts renaming, and is the name that its target knows it by.
    SELECT * INTO stored FROM tidemark.collection WHERE first_name = given.first_name;

    IF stored.name <> given.name THEN
        RAISE '"%" was once called "%", and its target still knows it by that name', stored.name, given.first_name
            USING ERRCODE = 'TM003', HINT = format('Choose another name for "%s".', given.name);

    ELSIF stored.identity = _entry->>'column_identity' AND NOT _reload THEN
        RAISE 'the watermark of "%" has been a column called log, but watermark: log now follows the source''s log',
              given.name
            USING ERRCODE = 'TM003',
                  HINT = format('To keep the column, add the setting scan: xmin, or for a view scan: watermark. '
                                'To follow the log, add: --reload %s', given.name);

    ELSIF stored.identity <> given.identity THEN
        PERFORM tidemark.lease_require_free(given.name);
        IF NOT _reload AND EXISTS (SELECT FROM tidemark.checkpoint WHERE collection = given.name) THEN
            RAISE 'the source, key, watermark or target of "%" changed, so its checkpoint is wrong', given.name
                USING ERRCODE = 'TM003',
                      HINT = format('To read it again in full, add: --reload %s', given.name);
        END IF;
        PERFORM tidemark.checkpoint_set(given.name, NULL);

    ELSIF stored.digest = given.digest THEN
        -- A collection that an older release has stored has no webhook_id yet.
        UPDATE tidemark.collection SET webhook_id = given.webhook_id
        WHERE name = given.name AND webhook_id IS DISTINCT FROM given.webhook_id;
        RETURN 'unchanged';
    END IF;

    -- New settings end a pause for refused credentials, but not one that an operator asked for.
    INSERT INTO tidemark.collection (name, first_name, source, target, target_tables, stale_after, priority,
                                     keep_runs, has_webhook, schedules, digest, identity, backfill_of, family,
                                     followers, subscribes, sink, awaited, webhook_id, announces, log_alert_bytes,
                                     sealed_id)
    VALUES (given.name, given.first_name, given.source, given.target, given.target_tables, given.stale_after,
            given.priority, given.keep_runs, given.has_webhook, given.schedules, given.digest, given.identity,
            given.backfill_of, given.family, coalesce(given.followers, '{}'), given.subscribes IS TRUE, given.sink,
            coalesce(given.awaited, '{}'), given.webhook_id, given.announces, given.log_alert_bytes,
            tidemark.sealed_store(_entry))
    ON CONFLICT (first_name) DO UPDATE
    SET (source, target, target_tables, stale_after, priority, keep_runs, has_webhook, schedules, digest, identity,
         backfill_of, family, followers, subscribes, sink, awaited, webhook_id, announces, log_alert_bytes,
         sealed_id) =
        (excluded.source, excluded.target, excluded.target_tables, excluded.stale_after, excluded.priority,
         excluded.keep_runs, excluded.has_webhook, excluded.schedules, excluded.digest, excluded.identity,
         excluded.backfill_of, excluded.family, excluded.followers, excluded.subscribes, excluded.sink,
         excluded.awaited, excluded.webhook_id, excluded.announces, excluded.log_alert_bytes, excluded.sealed_id),
        paused_for = nullif(collection.paused_for, 'credentials');

    INSERT INTO tidemark.lease (collection) VALUES (given.name) ON CONFLICT DO NOTHING;
    INSERT INTO tidemark.tally (collection) VALUES (given.name) ON CONFLICT DO NOTHING;
    PERFORM tidemark.sealed_discard(ARRAY[stored.sealed_id]);

    -- Each of the two schedules is set only if the file has changed it. So one that was set by RPC stands until then.
    PERFORM tidemark.schedule_set(given.name, setting = 'full_schedule', given.schedules->setting,
                                  (_entry->'first_ticks'->setting)::bigint)
    FROM unnest('{schedule,full_schedule}'::text[]) AS setting
    WHERE given.schedules->setting IS DISTINCT FROM stored.schedules->setting;
    PERFORM tidemark.continuous_wake(given.name) WHERE given.family IS NULL;

    RETURN CASE WHEN stored.name IS NULL THEN 'added'
                WHEN was_renamed THEN 'renamed'
                ELSE 'changed' END;
END $$;

-- Forgets a collection, with its checkpoint and its history, and returns 'removed'. Its table in the target stays.
-- Raises TM001 if the collection is running.
CREATE FUNCTION tidemark.collection_remove(_name text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    -- Its runs may refer to older settings than the collection itself does.
    sealed_ids bigint[] := ARRAY(SELECT sealed_id FROM tidemark.collection WHERE name = _name
                                 UNION
                                 SELECT sealed_id FROM tidemark.run WHERE collection = _name);
BEGIN
    PERFORM tidemark.lease_require_free(_name);
    PERFORM tidemark.lease_release(_name);

    DELETE FROM tidemark.collection WHERE name = _name;
    PERFORM tidemark.sealed_discard(sealed_ids);
    RETURN 'removed';
END $$;

-- Forgets a connection, and returns 'removed'. A foreign key refuses that while a collection uses it.
CREATE FUNCTION tidemark.connection_remove(_name text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    old_sealed_id bigint;
BEGIN
    DELETE FROM tidemark.connection WHERE name = _name RETURNING sealed_id INTO old_sealed_id;
    DELETE FROM tidemark.budget WHERE connection = _name;
    PERFORM tidemark.sealed_discard(ARRAY[old_sealed_id]);
    RETURN 'removed';
END $$;

-- Raises TM003 if one of the entries in _connections changes the type of a connection that a stored collection uses,
-- unless that collection is among the entries in _collections. A collection's settings were checked against the types
-- of its connections, so those may change only together with it.
CREATE FUNCTION tidemark.config_require_types(_connections jsonb, _collections jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    clash record;
BEGIN
    -- A table of a table set is not in the file itself. It counts as given if the set, its `family`, is.
    SELECT retyped.name AS connection, c.name AS collection INTO clash
    FROM jsonb_array_elements(_connections) AS given
    JOIN tidemark.connection retyped ON retyped.name = given->>'name' AND retyped.type <> given->>'type'
    JOIN tidemark.collection c ON retyped.name IN (c.source, c.target, c.sink)
    WHERE NOT _collections @> jsonb_build_array(jsonb_build_object('first_name', coalesce(c.family, c.first_name)));

    IF FOUND THEN
        RAISE 'the type of "%" cannot change while the stored collection "%" uses it',
              clash.connection, clash.collection
            USING ERRCODE = 'TM003', HINT = 'Apply the two together, or remove the collection with --prune.';
    END IF;
END $$;

-- Stores the entries of a whole file, or none of them, and returns a row for each connection and collection. _options
-- may have:
--
--   prune     true to remove whatever is stored but is not in the file
--   reload    the names of the collections that may lose their checkpoints
--   dry_run   true to return the changes without making them
CREATE FUNCTION tidemark.config_apply(_connections jsonb, _collections jsonb, _options jsonb)
RETURNS TABLE (kind text, name text, change text)
LANGUAGE plpgsql AS $$
DECLARE
    prunes boolean := _options @> '{"prune": true}';
BEGIN
    PERFORM tidemark.config_lock();

    -- Collections are pruned first, which frees their names and their connections. One stays if the file has its name,
    -- is about to rename it, or has the table set that it belongs to, unless it has left that set's source.
    RETURN QUERY
    SELECT 'collection', c.name, tidemark.collection_remove(c.name)
    FROM tidemark.collection c
    WHERE prunes
      AND c.name NOT IN (
          SELECT entry->>key
          FROM jsonb_array_elements(_collections) AS entry, unnest('{name,renamed_from}'::text[]) AS key
          WHERE entry ? key)
      AND (NOT _collections @> jsonb_build_array(jsonb_build_object('first_name', c.family, 'is_family', true))
           OR EXISTS (SELECT FROM tidemark.set_table t WHERE t.collection = c.name AND gone_at IS NOT NULL))
    ORDER BY c.name;

    PERFORM tidemark.config_require_types(_connections, _collections);

    RETURN QUERY
    SELECT 'connection', entry->>'name', tidemark.connection_store(entry)
    FROM jsonb_array_elements(_connections) AS entry;

    PERFORM tidemark.table_set_reload_changed(entry, coalesce(_options->'reload' ? (entry->>'name'), false))
    FROM jsonb_array_elements(_collections) AS entry
    WHERE entry ? 'table_identities';

    RETURN QUERY
    SELECT 'collection', entry->>'name',
           tidemark.collection_store(entry, coalesce(_options->'reload' ? (entry->>'name'), false))
    FROM jsonb_array_elements(_collections) AS entry;

    -- The tables of a set that has masks get its new settings at once. The next run of the set derives them again.
    PERFORM tidemark.collection_store(table_entry || jsonb_build_object('family', c.family, 'name', c.name), true)
    FROM jsonb_array_elements(_collections) AS entry
    CROSS JOIN jsonb_array_elements(entry->'table_entries') AS table_entry
    JOIN tidemark.collection c ON c.first_name = table_entry->>'first_name' AND c.family = entry->>'first_name'
    ORDER BY c.name;

    -- Connections are pruned last, when no collection refers to them any more. `local` is built in.
    RETURN QUERY
    SELECT 'connection', c.name, tidemark.connection_remove(c.name)
    FROM tidemark.connection c
    WHERE prunes
      AND c.name <> 'local'
      AND c.name NOT IN (SELECT entry->>'name' FROM jsonb_array_elements(_connections) AS entry)
    ORDER BY c.name;

    -- A dry run makes all the changes, and then raises an error of its own for the handler below. Catching it undoes
    -- the changes, while the rows that have been returned stand.
    IF _options @> '{"dry_run": true}' THEN
        RAISE SQLSTATE 'TM004';
    END IF;
EXCEPTION WHEN SQLSTATE 'TM004' THEN
    NULL;
END $$;

-- Returns a connection as {name, type, label, sealed}, or NULL if there is none. `local` has only a name and a type.
CREATE FUNCTION tidemark.connection_describe(_name text) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_build_object('name', name, 'type', type) || coalesce(tidemark.sealed_describe(sealed_id), '{}')
        FROM tidemark.connection
        WHERE name = _name);
END $$;

-- Returns a collection as {name, first_name, label, sealed}, or NULL if there is none.
CREATE FUNCTION tidemark.collection_describe(_name text) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_build_object('name', name, 'first_name', first_name) || tidemark.sealed_describe(sealed_id)
        FROM tidemark.collection
        WHERE name = _name);
END $$;

-- Returns what a task outside any run needs in order to reach a collection's source, and its rows in its target.
-- Returns NULL if there is no such collection.
CREATE FUNCTION tidemark.collection_brief(_name text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('installation', i.id,
                              'collection', tidemark.collection_describe(name),
                              'source', tidemark.connection_describe(source),
                              'target', tidemark.connection_describe(target))
    FROM tidemark.collection, tidemark.installation i
    WHERE name = _name
$$;
