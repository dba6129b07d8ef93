-- Storing connections and collections. A change is 'added', 'changed', 'renamed', 'unchanged' or 'removed'.

-- One change of settings at a time. A run that starts meanwhile either is seen, or sees the new settings.
CREATE FUNCTION tidemark.config_lock() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM tidemark.installation FOR UPDATE;
    PERFORM FROM tidemark.lease ORDER BY collection FOR UPDATE;
END $$;

CREATE FUNCTION tidemark.connection_store(_entry jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    stored tidemark.connection;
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
    DELETE FROM tidemark.budget WHERE connection = given.name;
    UPDATE tidemark.collection SET paused_for = NULL WHERE paused_for = 'credentials' 
      AND given.name IN (source, target, sink);
    RETURN CASE WHEN stored.name IS NULL THEN 'added' ELSE 'changed' END;
END $$;

-- Gives the collection _old the name _new, if that is still to be done, and says whether it was.
CREATE FUNCTION tidemark.collection_rename(_old text, _new text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM tidemark.collection WHERE name = _old) THEN
        RETURN false;
    ELSIF EXISTS (SELECT FROM tidemark.collection WHERE name = _new) THEN
        RAISE '"%" cannot be renamed to "%", which is already stored', _old, _new
            USING ERRCODE = 'TM003', HINT = 'Remove one of the two with: tidemark apply --prune';
    END IF;
    PERFORM tidemark.lease_require_free(_old);
    UPDATE tidemark.collection SET name = _new WHERE name = _old;
    RETURN true;
END $$;

CREATE FUNCTION tidemark.collection_store(_entry jsonb, _reload boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    given tidemark.collection := jsonb_populate_record(NULL::tidemark.collection, _entry);
    renamed boolean := tidemark.collection_rename(_entry->>'renamed_from', given.name);
    stored tidemark.collection;
BEGIN
    SELECT * INTO stored FROM tidemark.collection WHERE first_name = given.first_name;
    IF stored.name <> given.name THEN
        RAISE '"%" was once called "%", and its target still knows it by that name', stored.name, given.first_name
            USING ERRCODE = 'TM003', HINT = format('Choose another name for "%s".', given.name);
    ELSIF stored.identity <> given.identity THEN
        PERFORM tidemark.lease_require_free(given.name);
        IF NOT _reload AND EXISTS (SELECT FROM tidemark.checkpoint WHERE collection = given.name) THEN
            RAISE 'the source, key, watermark or target of "%" changed, so its checkpoint is wrong', given.name
                USING ERRCODE = 'TM003',
                      HINT = format('To read it again in full, add: --reload %s', given.name);
        END IF;
        PERFORM tidemark.checkpoint_set(given.name, NULL);
    ELSIF stored.digest = given.digest THEN
        RETURN 'unchanged';
    END IF;

    INSERT INTO tidemark.collection (name, first_name, source, target, target_tables, stale_after, priority,
                                     keep_runs, has_webhook, schedules, digest, identity, backfill_of, family,
                                     followers, subscribes, sink, sealed_id)
    VALUES (given.name, given.first_name, given.source, given.target, given.target_tables, given.stale_after,
            given.priority, given.keep_runs, given.has_webhook, given.schedules, given.digest, given.identity,
            given.backfill_of, given.family, coalesce(given.followers, '{}'), given.subscribes IS TRUE, given.sink,
            tidemark.sealed_store(_entry))
    ON CONFLICT (first_name) DO UPDATE
    SET (source, target, target_tables, stale_after, priority, keep_runs, has_webhook, schedules, digest, identity,
         backfill_of, family, followers, subscribes, sink, sealed_id) =
        (excluded.source, excluded.target, excluded.target_tables, excluded.stale_after, excluded.priority,
         excluded.keep_runs, excluded.has_webhook, excluded.schedules, excluded.digest, excluded.identity,
         excluded.backfill_of, excluded.family, excluded.followers, excluded.subscribes, excluded.sink,
         excluded.sealed_id),
        paused_for = nullif(collection.paused_for, 'credentials');
    INSERT INTO tidemark.lease (collection) VALUES (given.name) ON CONFLICT DO NOTHING;
    INSERT INTO tidemark.tally (collection) VALUES (given.name) ON CONFLICT DO NOTHING;
    PERFORM tidemark.sealed_discard(ARRAY[stored.sealed_id]);

    -- A schedule that was set by RPC stands until the file's own changes.
    PERFORM tidemark.schedule_set(given.name, setting = 'full_schedule', given.schedules->setting,
                                  (_entry->'first_ticks'->setting)::bigint)
    FROM unnest('{schedule,full_schedule}'::text[]) setting
    WHERE given.schedules->setting IS DISTINCT FROM stored.schedules->setting;
    RETURN CASE WHEN stored.name IS NULL THEN 'added' WHEN renamed THEN 'renamed' ELSE 'changed' END;
END $$;

-- Forgets a collection, with its checkpoint and history. Its table stays.
CREATE FUNCTION tidemark.collection_remove(_name text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    settings bigint[] := ARRAY(SELECT sealed_id FROM tidemark.collection WHERE name = _name
                               UNION SELECT sealed_id FROM tidemark.run WHERE collection = _name);
BEGIN
    PERFORM tidemark.lease_require_free(_name);
    PERFORM tidemark.lease_release(_name);
    DELETE FROM tidemark.collection WHERE name = _name;
    PERFORM tidemark.sealed_discard(settings);
    RETURN 'removed';
END $$;

CREATE FUNCTION tidemark.connection_remove(_name text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    settings bigint;
BEGIN
    DELETE FROM tidemark.connection WHERE name = _name RETURNING sealed_id INTO settings;
    DELETE FROM tidemark.budget WHERE connection = _name;
    PERFORM tidemark.sealed_discard(ARRAY[settings]);
    RETURN 'removed';
END $$;

-- A stored collection's settings were checked against its connections' types, so those may change only with it.
CREATE FUNCTION tidemark.config_require_types(_connections jsonb, _collections jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    clash record;
BEGIN
    SELECT link.name AS connection, c.name AS collection INTO clash
    FROM jsonb_array_elements(_connections) given
    JOIN tidemark.connection link ON link.name = given->>'name' AND link.type <> given->>'type'
    JOIN tidemark.collection c ON link.name IN (c.source, c.target, c.sink)
    WHERE NOT _collections @> jsonb_build_array(jsonb_build_object('first_name', coalesce(c.family, c.first_name)));
    IF FOUND THEN
        RAISE 'the type of "%" cannot change while the stored collection "%" uses it',
              clash.connection, clash.collection
            USING ERRCODE = 'TM003', HINT = 'Apply the two together, or remove the collection with --prune.';
    END IF;
END $$;

-- Stores a whole file or none of it. _options may have prune, dry_run, and reload, the collections that
-- may lose their checkpoints.
CREATE FUNCTION tidemark.config_apply(_connections jsonb, _collections jsonb, _options jsonb)
RETURNS TABLE (kind text, name text, change text)
LANGUAGE plpgsql AS $$
DECLARE
    prunes boolean := _options @> '{"prune": true}';
BEGIN
    PERFORM tidemark.config_lock();
    RETURN QUERY SELECT 'collection', c.name, tidemark.collection_remove(c.name) FROM tidemark.collection c
                 WHERE prunes AND c.name NOT IN (
                     SELECT e->>key FROM jsonb_array_elements(_collections) e, unnest('{name,renamed_from}'::text[]) key
                     WHERE e ? key)
                   AND NOT _collections @> jsonb_build_array(
                       jsonb_build_object('first_name', c.family, 'is_family', true))
                 ORDER BY c.name;
    PERFORM tidemark.config_require_types(_connections, _collections);
    RETURN QUERY SELECT 'connection', e->>'name', tidemark.connection_store(e)
                 FROM jsonb_array_elements(_connections) e;
    RETURN QUERY SELECT 'collection', e->>'name',
                        tidemark.collection_store(e, coalesce(_options->'reload' ? (e->>'name'), false))
                 FROM jsonb_array_elements(_collections) e;
    RETURN QUERY SELECT 'connection', c.name, tidemark.connection_remove(c.name) FROM tidemark.connection c
                 WHERE prunes AND c.name <> 'local'
                   AND c.name NOT IN (SELECT e->>'name' FROM jsonb_array_elements(_connections) e)
                 ORDER BY c.name;
    IF _options @> '{"dry_run": true}' THEN
        RAISE SQLSTATE 'TM004';
    END IF;
EXCEPTION WHEN SQLSTATE 'TM004' THEN
    NULL; -- the changes are undone, and the rows that tell of them stand
END $$;

-- A connection or a collection as a coordinator needs it, or NULL.
CREATE FUNCTION tidemark.connection_describe(_name text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('name', name, 'type', type) || coalesce(tidemark.sealed_describe(sealed_id), '{}')
    FROM tidemark.connection WHERE name = _name
$$;

CREATE FUNCTION tidemark.collection_describe(_name text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('name', name, 'first_name', first_name) || tidemark.sealed_describe(sealed_id)
    FROM tidemark.collection WHERE name = _name
$$;

-- What a task outside any run needs, to find a collection's rows in its target.
CREATE FUNCTION tidemark.collection_brief(_name text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('installation', i.id, 'collection', tidemark.collection_describe(name),
                              'source', tidemark.connection_describe(source),
                              'target', tidemark.connection_describe(target))
    FROM tidemark.collection, tidemark.installation i WHERE name = _name
$$;
