-- Storing connections and collections. Each returns 'added', 'changed' or 'unchanged'.

CREATE FUNCTION tidemark.sealed_store(_base64 text) RETURNS bigint
LANGUAGE sql AS $$
    INSERT INTO tidemark.sealed (value) VALUES (decode(_base64, 'base64')) RETURNING id
$$;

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
    VALUES (given.name, given.type, given.concurrency, given.digest, tidemark.sealed_store(_entry->>'sealed'))
    ON CONFLICT (name) DO UPDATE
    SET (type, concurrency, digest, sealed_id) =
        (excluded.type, excluded.concurrency, excluded.digest, excluded.sealed_id);
    DELETE FROM tidemark.sealed WHERE id = stored.sealed_id;
    RETURN CASE WHEN stored.name IS NULL THEN 'added' ELSE 'changed' END;
END $$;

CREATE FUNCTION tidemark.collection_store(_entry jsonb, _reload boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    stored tidemark.collection;
    given tidemark.collection := jsonb_populate_record(NULL::tidemark.collection, _entry);
BEGIN
    SELECT * INTO stored FROM tidemark.collection WHERE name = given.name;
    IF stored.identity <> given.identity THEN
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

    INSERT INTO tidemark.collection (name, source, target, target_tables, stale_after, digest, identity, sealed_id)
    VALUES (given.name, given.source, given.target, given.target_tables, given.stale_after, given.digest,
            given.identity, tidemark.sealed_store(_entry->>'sealed'))
    ON CONFLICT (name) DO UPDATE
    SET (source, target, target_tables, stale_after, digest, identity, sealed_id) =
        (excluded.source, excluded.target, excluded.target_tables, excluded.stale_after, excluded.digest,
         excluded.identity, excluded.sealed_id);
    IF stored.name IS NULL THEN
        INSERT INTO tidemark.lease (collection) VALUES (given.name);
        RETURN 'added';
    END IF;

    -- A run that starts at this moment either is seen here, or sees the new settings.
    PERFORM FROM tidemark.lease WHERE collection = given.name FOR UPDATE;
    DELETE FROM tidemark.sealed s
    WHERE id = stored.sealed_id
      AND NOT EXISTS (SELECT FROM tidemark.run WHERE collection = given.name AND sealed_id = s.id);
    RETURN 'changed';
END $$;

-- Stores a whole file or none of it. A collection named in _reload may lose its checkpoint.
CREATE FUNCTION tidemark.config_apply(_connections jsonb, _collections jsonb, _reload jsonb)
RETURNS TABLE (kind text, name text, change text)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM tidemark.installation FOR UPDATE; -- one apply at a time
    RETURN QUERY SELECT 'connection', e->>'name', tidemark.connection_store(e)
                 FROM jsonb_array_elements(_connections) e;
    RETURN QUERY SELECT 'collection', e->>'name', tidemark.collection_store(e, _reload ? (e->>'name'))
                 FROM jsonb_array_elements(_collections) e;
END $$;

-- A connection as a coordinator needs it, or NULL.
CREATE FUNCTION tidemark.connection_describe(_name text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('name', c.name, 'type', c.type, 'sealed', encode(s.value, 'base64'))
    FROM tidemark.connection c LEFT JOIN tidemark.sealed s ON s.id = c.sealed_id
    WHERE c.name = _name
$$;
