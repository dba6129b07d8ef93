-- Functions that give a table the comments and the indexes of its source, and take its NOT NULL away again.

-- Drops NOT NULL from those of _columns that the table has, and that no primary key or replica identity needs it on.
CREATE OR REPLACE FUNCTION tidemark_load.drop_not_null(_table regclass, _columns jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    column_name name;
BEGIN
    -- This is left over if a run was cut short while it set NOT NULL; see worker/load/alter/not_null.h.
    EXECUTE format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS _tidemark_not_null', _table);

    FOR column_name IN SELECT attname FROM pg_attribute WHERE attrelid = _table AND attnotnull AND _columns ? attname LOOP
        BEGIN
            EXECUTE format('ALTER TABLE %s ALTER %I DROP NOT NULL', _table, column_name);
        EXCEPTION WHEN invalid_table_definition THEN
            CONTINUE;
        END;
    END LOOP;
END $$;

-- Gives a table the comments in _wanted, which is {column: comment}, with the table's own under the empty name. A
-- comment is replaced only if it is the one that _last has, since any other is the user's.
CREATE OR REPLACE FUNCTION tidemark_load.follow_comments(_table regclass, _wanted jsonb, _last jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    item record;
BEGIN
    FOR item IN
        SELECT object, _wanted->>name AS comment
        FROM (SELECT '', format('TABLE %s', _table), obj_description(_table, 'pg_class')
              UNION ALL
              SELECT attname::text, format('COLUMN %s.%I', _table, attname), col_description(_table, attnum)
              FROM pg_attribute WHERE attrelid = _table AND attnum > 0 AND NOT attisdropped) objects (name, object, present)
        WHERE present IS DISTINCT FROM _wanted->>name AND (present IS NULL OR present = _last->>name)
    LOOP
        EXECUTE format('COMMENT ON %s IS %L', item.object, item.comment);
    END LOOP;
END $$;

-- The comment by which Tidemark knows an index that it has made. _definition is all that follows the table's name in
-- CREATE INDEX.
CREATE OR REPLACE FUNCTION tidemark_load.index_comment(_definition text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT 'Made by Tidemark, and dropped with the source''s index ' || _definition
$$;

-- Drops the indexes that Tidemark has made from the array _definitions.
CREATE OR REPLACE FUNCTION tidemark_load.drop_indexes(_table regclass, _definitions jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    stale regclass;
BEGIN
    FOR stale IN
        SELECT indexrelid FROM pg_index, jsonb_array_elements_text(_definitions) AS definition
        WHERE indrelid = _table AND obj_description(indexrelid, 'pg_class') = tidemark_load.index_comment(definition)
    LOOP
        EXECUTE format('DROP INDEX %s', stale);
    END LOOP;
END $$;

-- Makes an index, under _name if that is free, unless the table has one like it. Returns {outcome, reason}, where the
-- outcome is one of
--   ours      Tidemark has made the index, now or before
--   theirs    the user has made one with the same definition
--   later     it cannot be made in this transaction, which has yet to check deferred constraints of the table
--   refused   PostgreSQL has refused it, for the reason given
--
-- The definition names with their schemas all things that are not built in, as pg_get_indexdef() does here.
CREATE OR REPLACE FUNCTION tidemark_load.make_index(_table regclass, _name name, _definition text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    comment CONSTANT text := tidemark_load.index_comment(_definition);
    earlier oid[] := ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = _table AND indisvalid);
    is_name_free boolean := NOT EXISTS (
        SELECT FROM pg_class WHERE relname = _name AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = _table));
    made regclass;
BEGIN
    IF EXISTS (SELECT FROM unnest(earlier) AS id WHERE obj_description(id, 'pg_class') = comment) THEN
        RETURN '{"outcome": "ours"}';
    END IF;
    IF EXISTS (SELECT FROM unnest(earlier) AS id WHERE right(pg_get_indexdef(id), length(_definition)) = _definition) THEN
        RETURN '{"outcome": "theirs"}';
    END IF;

    EXECUTE format('CREATE INDEX %s ON %s %s', CASE WHEN is_name_free THEN quote_ident(_name) END, _table, _definition);
    SELECT indexrelid INTO made FROM pg_index WHERE indrelid = _table AND indisvalid AND indexrelid <> ALL (earlier);
    EXECUTE format('COMMENT ON INDEX %s IS %L', made, comment);
    RETURN '{"outcome": "ours"}';
EXCEPTION
    WHEN object_in_use THEN
        RETURN '{"outcome": "later"}';
    WHEN data_exception OR program_limit_exceeded THEN
        -- The message could quote a row's value.
        RETURN jsonb_build_object('outcome', 'refused', 'reason', 'some value does not fit it');
    WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR invalid_schema_name THEN
        RETURN jsonb_build_object('outcome', 'refused', 'reason', SQLERRM);
END $$;
