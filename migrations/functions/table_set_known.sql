-- The tables that a set has had so far. They keep their names and their places, and a change of the set's `overrides`
-- may spoil their checkpoints.

-- Returns a stored table's SetTable. Release 984c3c8 stored none, but ended the table's identity with the setting
-- `table`, which for PostgreSQL is a quoted schema and name.
CREATE FUNCTION tidemark.table_set_find_definition(_table tidemark.collection) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    stored jsonb := (SELECT definition FROM tidemark.set_table WHERE collection = _table.name);
    setting text := substr(_table.identity, strpos(_table.identity, ' ') + 1);
    parts text[];
BEGIN
    IF stored IS NOT NULL THEN
        RETURN stored;
    ELSIF (SELECT type FROM tidemark.connection WHERE name = _table.source) <> 'postgres' THEN
        RETURN jsonb_build_object('table', setting, 'name', setting);
    END IF;

    parts := parse_ident(setting, strict => false);
    RETURN jsonb_build_object('table', setting, 'schema', parts[1], 'name', parts[2]);
END $$;

-- Returns an array with the SetTable of each table of the set _collection, also of those that have gone.
CREATE FUNCTION tidemark.table_set_list_known(_collection text) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT coalesce(json_agg(coalesce(t.definition, tidemark.table_set_find_definition(c))), '[]')
    FROM tidemark.collection c
    LEFT JOIN tidemark.set_table t ON t.collection = c.name
    WHERE c.family = (SELECT first_name FROM tidemark.collection WHERE name = _collection)
$$;

-- Resets the checkpoint of each table of a set whose identity is about to change, while the set's own stays. _entry is
-- the set's, as collection_store() takes it, and its `table_identities` are {first name: identity}. Raises TM003 unless
-- _reload allows that, and TM001 if the set or the table is running.
CREATE FUNCTION tidemark.table_set_reload_changed(_entry jsonb, _reload boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    table_set text := (SELECT name FROM tidemark.collection
                       WHERE first_name = _entry->>'first_name' AND identity = _entry->>'identity');
    spoiled text[];
BEGIN
    SELECT array_agg(c.name ORDER BY c.name) INTO spoiled
    FROM jsonb_each_text(_entry->'table_identities') AS given (first_name, identity)
    JOIN tidemark.collection c USING (first_name)
    JOIN tidemark.checkpoint p ON p.collection = c.name
    WHERE c.family = _entry->>'first_name' AND c.identity <> given.identity;

    IF table_set IS NULL OR spoiled IS NULL THEN
        RETURN;
    ELSIF NOT _reload THEN
        RAISE 'the key, watermark or target of % changed, so the checkpoint is wrong',
              tidemark.table_set_list_names(spoiled)
            USING ERRCODE = 'TM003',
                  HINT = format('To read only what has changed again in full, add: --reload %s', _entry->>'name');
    END IF;

    PERFORM tidemark.lease_require_free(table_set);
    PERFORM tidemark.table_set_set_checkpoint(name, NULL) FROM unnest(spoiled) AS name;
END $$;
