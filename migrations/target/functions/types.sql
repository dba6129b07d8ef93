-- Gives the target a type for each enum and domain of a source. worker/load/staging/source_types.h says when and why.
--
-- A column's type is described as a list of layers, from the inside out. An array of a domain over an enum has these:
--
--     {kind: enum, id, schema, name, names_table, labels: [{id, label}]}
--     {kind: domain, id, schema, name, names_table, locale,
--      checks: [{name, definition, is_portable, depends_on_locale}]}
--     {kind: array}
--
-- The innermost may also be {kind: built_in, name}. With names_table, the source has a table of that name in another
-- schema. Tidemark knows the types that it has made by their comment, which travels with a dump, and alters no other.

CREATE OR REPLACE FUNCTION tidemark_load.is_made_type(_type oid) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT strpos(coalesce(obj_description(_type, 'pg_type'), ''), 'Made by Tidemark from the source''s type') > 0
$$;

-- The labels of an enum, in their order.
CREATE OR REPLACE FUNCTION tidemark_load.list_labels(_type oid) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = _type ORDER BY enumsortorder)
$$;

-- Those of _labels that _others has too, in the order of _labels.
CREATE OR REPLACE FUNCTION tidemark_load.common_labels(_labels text[], _others text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT label FROM unnest(_labels) WITH ORDINALITY AS listed (label, n)
                 WHERE label IN (SELECT unnest(_others)) ORDER BY n)
$$;

-- The labels of an enum's layer, in their order.
CREATE OR REPLACE FUNCTION tidemark_load.layer_labels(_layer jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT entry->>'label' FROM jsonb_array_elements(_layer->'labels') WITH ORDINALITY AS listed (entry, n)
                 ORDER BY n)
$$;

-- Whether a type is of a layer's kind and, if that is a domain, is over _base.
CREATE OR REPLACE FUNCTION tidemark_load.is_type_of_kind(_type pg_type, _layer jsonb, _base text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT CASE _layer->>'kind'
           WHEN 'enum' THEN _type.typtype = 'e'
           ELSE _type.typtype = 'd' AND format_type(_type.typbasetype, _type.typtypmod) = _base END
$$;

-- Whether a type has all of a layer's labels, in their order. That is true of any domain.
CREATE OR REPLACE FUNCTION tidemark_load.has_labels(_type oid, _layer jsonb) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT tidemark_load.common_labels(tidemark_load.list_labels(_type), wanted) = wanted
    FROM tidemark_load.layer_labels(_layer) AS wanted
$$;

-- Renames the labels that the source _origin has renamed, but for those that another origin of the type still has.
CREATE OR REPLACE FUNCTION tidemark_load.rename_labels(_type regtype, _layer jsonb, _origin text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    origins jsonb := (SELECT made.origins FROM tidemark_load.made_type made WHERE made.type = _type);
    present text[] := tidemark_load.list_labels(_type);
    new_labels text[] := '{}';
    renamed record;
BEGIN
    -- Each label goes by way of one that no other has, because two may have been swapped.
    FOR renamed IN
        SELECT known.value AS old_label, wanted.label AS new_label
        FROM jsonb_each_text(origins->_origin) known
        JOIN jsonb_to_recordset(_layer->'labels') AS wanted (id text, label text) ON wanted.id = known.key
        WHERE known.value <> wanted.label AND known.value = ANY (present)
          AND NOT EXISTS (SELECT FROM jsonb_each(origins - _origin) other, jsonb_each_text(other.value) theirs
                          WHERE theirs.value IN (known.value, wanted.label) AND theirs.key <> known.key)
    LOOP
        new_labels := new_labels || renamed.new_label;
        EXECUTE format('ALTER TYPE %s RENAME VALUE %L TO %L',
                       _type, renamed.old_label, '_tidemark_renaming_' || cardinality(new_labels));
    END LOOP;

    FOR n IN 1 .. cardinality(new_labels) LOOP
        EXECUTE format('ALTER TYPE %s RENAME VALUE %L TO %L', _type, '_tidemark_renaming_' || n, new_labels[n]);
    END LOOP;
END $$;

-- Adds each label that the enum lacks, behind the one that it follows at the source.
CREATE OR REPLACE FUNCTION tidemark_load.add_labels(_type regtype, _layer jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    present text[] := tidemark_load.list_labels(_type);
    place text := CASE WHEN cardinality(present) > 0 THEN format('BEFORE %L', present[1]) END;
    label text;
BEGIN
    FOREACH label IN ARRAY tidemark_load.layer_labels(_layer) LOOP
        IF label <> ALL (present) THEN
            EXECUTE format('ALTER TYPE %s ADD VALUE %L %s', _type, label, place);
        END IF;
        place := format('AFTER %L', label);
    END LOOP;
END $$;

-- Fails with check_violation if a loaded table has a value that the domain now refuses. It holds up no writer.
CREATE OR REPLACE FUNCTION tidemark_load.try_landed_values(_domain regtype) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    item record;
BEGIN
    FOR item IN
        WITH RECURSIVE holders (id) AS (
            SELECT _domain::oid
            UNION
            SELECT t.oid FROM holders JOIN pg_type t ON id IN (typbasetype, typelem))
        SELECT attrelid::regclass AS relation, attname, atttypid::regtype AS type
        FROM pg_attribute
        WHERE attrelid IN (SELECT target::oid FROM tidemark_load.writer) AND atttypid IN (SELECT id FROM holders)
          AND has_table_privilege(attrelid, 'SELECT')
    LOOP
        EXECUTE format('SELECT count(%I::text::%s) FROM %s', item.attname, item.type, item.relation);
    END LOOP;
END $$;

-- Gives a domain those of a layer's checks that mean the same here, and drops those that Tidemark gave it and the
-- source no longer has. Unless _is_new, tables may have values that the source has since changed or deleted. A check
-- waits until those pass it, or such a table could be neither rewritten nor restored from a dump.
CREATE OR REPLACE FUNCTION tidemark_load.fit_checks(_type regtype, _layer jsonb, _is_new boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    mark CONSTANT text := 'Made by Tidemark from the source''s ';
    has_same_locale boolean := _layer->>'locale' = (
        SELECT concat_ws(' ', encoding, datcollate, datctype, to_jsonb(d)->>'daticulocale', to_jsonb(d)->>'datlocale')
        FROM pg_database d WHERE datname = current_database());
    wanted jsonb := (
        SELECT coalesce(jsonb_object_agg(name, definition), '{}')
        FROM jsonb_to_recordset(_layer->'checks')
             AS given (name text, definition text, is_portable boolean, depends_on_locale boolean)
        WHERE is_portable AND (has_same_locale OR NOT depends_on_locale));
    item record;
BEGIN
    FOR item IN
        SELECT conname FROM pg_constraint, obj_description(oid, 'pg_constraint') AS comment
        WHERE contypid = _type AND starts_with(comment, mark) AND comment IS DISTINCT FROM mark || (wanted->>conname)
    LOOP
        EXECUTE format('ALTER DOMAIN %s DROP CONSTRAINT %I', _type, item.conname);

        -- PostgreSQL refuses to begin a subtransaction after that statement until another has asked to write.
        DELETE FROM tidemark_load.made_type WHERE false;
    END LOOP;

    FOR item IN
        SELECT key AS name, value AS definition FROM jsonb_each_text(wanted)
        WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE contypid = _type AND conname = key)
    LOOP
        BEGIN
            EXECUTE format('ALTER DOMAIN %s ADD CONSTRAINT %I %s %s',
                           _type, item.name, item.definition, CASE WHEN NOT _is_new THEN 'NOT VALID' END);
            EXECUTE format('COMMENT ON CONSTRAINT %I ON DOMAIN %s IS %L', item.name, _type, mark || item.definition);

            -- A column that is added or emptied holds NULL, so a check must let that pass.
            EXECUTE format('SELECT NULL::%s', _type);
            PERFORM tidemark_load.try_landed_values(_type) WHERE NOT _is_new;
        EXCEPTION WHEN check_violation OR syntax_error OR undefined_function OR undefined_object OR data_exception THEN
            CONTINUE;
        END;
    END LOOP;
END $$;

-- Alters a type that Tidemark has made, so that it stands for a layer. Returns false, with nothing changed, if that
-- cannot be done: PostgreSQL cannot put labels in another order. With _is_shared the order of the first writer stands.
CREATE OR REPLACE FUNCTION tidemark_load.fit_type(_type regtype, _layer jsonb, _origin text, _is_shared boolean)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    wanted text[] := tidemark_load.layer_labels(_layer);
    present text[];
BEGIN
    IF _layer->>'kind' = 'domain' THEN
        PERFORM tidemark_load.fit_checks(_type, _layer, false);
        RETURN true;
    END IF;

    PERFORM tidemark_load.rename_labels(_type, _layer, _origin);
    present := tidemark_load.list_labels(_type);
    IF NOT _is_shared AND tidemark_load.common_labels(present, wanted) <> tidemark_load.common_labels(wanted, present) THEN
        RAISE 'the labels are in another order' USING ERRCODE = 'invalid_object_definition';
    END IF;

    PERFORM tidemark_load.add_labels(_type, _layer);
    RETURN true;
EXCEPTION WHEN invalid_object_definition OR duplicate_object OR insufficient_privilege THEN
    RETURN false;
END $$;

-- Makes a type for a layer in _schema, under the source's name or, if that is taken, with a number after it. _table is
-- the name of a table that may be about to be made there, and _is_folded says that it leaves its schema for that.
-- Returns NULL if the role may not.
CREATE OR REPLACE FUNCTION tidemark_load.make_type(_layer jsonb, _base text, _schema name, _table name,
                                                   _is_folded boolean) RETURNS regtype
LANGUAGE plpgsql AS $$
DECLARE
    stem text := _layer->>'name';
    free_name text := stem;
    number integer := 1;
    -- Where the source's schemas are folded into one, the copy of a table of that name may be about to land here.
    may_meet_table boolean := _layer->'names_table' = 'true' AND _is_folded;
    made text;
BEGIN
    -- A publish that makes the schema takes the same lock.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = _schema) THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(format('tidemark target "%s"', replace(_schema, '"', '""')), 0));
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = _schema) THEN
            EXECUTE format('CREATE SCHEMA %I', _schema);
        END IF;
    END IF;

    WHILE free_name = _table OR (may_meet_table AND number = 1)
          OR to_regtype(format('%I.%I', _schema, free_name)) IS NOT NULL LOOP
        number := number + 1;
        WHILE octet_length(stem || '_' || number) > 63 LOOP
            stem := left(stem, -1);
        END LOOP;
        free_name := stem || '_' || number;
    END LOOP;
    made := format('%I.%I', _schema, free_name);

    IF _layer->>'kind' = 'enum' THEN
        EXECUTE format('CREATE TYPE %s AS ENUM (%s)', made, array_to_string(ARRAY(
            SELECT quote_literal(label) FROM unnest(tidemark_load.layer_labels(_layer)) AS label), ', '));
    ELSE
        EXECUTE format('CREATE DOMAIN %s AS %s', made, _base);
        PERFORM tidemark_load.fit_checks(made::regtype, _layer, true);
    END IF;

    EXECUTE format('COMMENT ON TYPE %s IS %L', made,
                   format('Made by Tidemark from the source''s type %I.%I.', _layer->>'schema', _layer->>'name'));
    DELETE FROM tidemark_load.made_type
    WHERE type = made::regtype OR NOT EXISTS (SELECT FROM pg_type WHERE oid = type);
    RETURN made::regtype;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN NULL;
END $$;

-- Notes that a type stands for a layer, with the ids by which its labels are known again once they are renamed.
CREATE OR REPLACE FUNCTION tidemark_load.note_type(_type regtype, _layer jsonb, _origin text, _is_shared boolean)
RETURNS void
LANGUAGE sql AS $$
    INSERT INTO tidemark_load.made_type AS made
    SELECT _type, _layer->>'name', _is_shared, jsonb_build_object(_origin, coalesce(jsonb_object_agg(id, label), '{}'))
    FROM jsonb_to_recordset(_layer->'labels') AS given (id text, label text)
    ON CONFLICT (type) DO UPDATE SET origins = made.origins || excluded.origins
    WHERE made.origins->_origin IS DISTINCT FROM excluded.origins->_origin
$$;

-- Returns the type that is to stand for the layer of an enum or a domain, or NULL if there is none. _base is the type
-- under a domain, and _in_use lists the types that the table's column is made of now. _request is as for
-- provide_types(), with the members of one column added.
CREATE OR REPLACE FUNCTION tidemark_load.provide_layer(_layer jsonb, _base text, _in_use oid[], _request jsonb)
RETURNS regtype
LANGUAGE plpgsql AS $$
DECLARE
    origin text := format('%s %I.%I', _request->>'source', _layer->>'schema', _layer->>'name');
    is_enum boolean := _layer->>'kind' = 'enum';
    has_others boolean := _request->'is_shared';
    -- An expression must see an enum as one, whatever becomes of the column. A preview may make it, since it rolls
    -- back, but could not use a label that it had added.
    is_needed boolean := is_enum AND (_request->'needs_enum')::boolean;
    may_alter boolean := (_request->'may_alter')::boolean OR (is_needed AND NOT (_request->'is_preview')::boolean);
    may_make boolean := is_needed OR (may_alter AND (_request->'may_make')::boolean);
    -- A type keeps its schema if its table does. Otherwise it goes where the table goes.
    home name := CASE WHEN _request->'schema' = _request->'source_schema' AND _layer->>'schema' !~ '^(pg_|tidemark)'
                      THEN _layer->>'schema' ELSE _request->>'schema' END;
    chosen regtype;
BEGIN
    -- Many tables may ask for one type at once.
    IF may_alter THEN
        PERFORM pg_advisory_xact_lock(hashtextextended('tidemark types', 0));
    END IF;

    -- First choice is a type that Tidemark has made for this one, or that the column has already.
    FOR chosen IN
        SELECT t.oid
        FROM pg_type t LEFT JOIN tidemark_load.made_type made ON made.type = t.oid
        WHERE t.oid = ANY (_in_use || ARRAY(SELECT type::oid FROM tidemark_load.made_type WHERE name = _layer->>'name'))
          AND (is_needed OR (_request->'may_use_made')::boolean)
          AND tidemark_load.is_type_of_kind(t, _layer, _base) AND tidemark_load.is_made_type(t.oid)
          AND CASE WHEN t.oid <> ALL (_in_use)
                   THEN typnamespace = to_regnamespace(quote_ident(home)) AND made.is_shared = has_others
                        AND (has_others OR made.origins ? origin)
                   WHEN has_others THEN is_enum OR made.origins ? origin
                   -- Under a view the column cannot move on to a new type, so its enum takes the new one's labels.
                   WHEN is_enum AND (_request->'is_under_view')::boolean THEN true
                   ELSE coalesce(made.name, typname) = _layer->>'name' END
        ORDER BY t.oid = ANY (_in_use) DESC, t.oid DESC
    LOOP
        IF NOT may_alter THEN
            CONTINUE WHEN NOT tidemark_load.has_labels(chosen, _layer);
            RETURN chosen;
        END IF;

        CONTINUE WHEN NOT tidemark_load.fit_type(chosen, _layer, origin, has_others);
        PERFORM tidemark_load.note_type(chosen, _layer, origin, has_others);
        RETURN chosen;
    END LOOP;

    -- Next is the user's own type of that name. In the source's own database, that is the source's type itself.
    SELECT t.oid INTO chosen
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
    WHERE typname = _layer->>'name' AND nspname IN (_layer->>'schema', home)
      AND has_schema_privilege(n.oid, 'USAGE') AND has_type_privilege(t.oid, 'USAGE')
      AND tidemark_load.is_type_of_kind(t, _layer, _base)
      AND (NOT tidemark_load.is_made_type(t.oid) OR _layer->>'id' = current_database() || '/' || t.oid)
      AND (t.oid = ANY (_in_use) OR tidemark_load.has_labels(t.oid, _layer))
    ORDER BY t.oid = ANY (_in_use) DESC, nspname = home DESC
    LIMIT 1;
    IF FOUND THEN
        RETURN chosen;
    END IF;

    -- One writer's checks say nothing about the rows of another, so a shared table gets no domain.
    IF NOT may_make OR (has_others AND NOT is_enum) THEN
        RETURN NULL;
    END IF;

    chosen := tidemark_load.make_type(_layer, _base, home, _request->>'table',
                                      _request->'schema' <> _request->'source_schema');
    IF chosen IS NOT NULL THEN
        PERFORM tidemark_load.note_type(chosen, _layer, origin, has_others);
    END IF;
    RETURN chosen;
END $$;

-- Returns what provide_types() does for one column. _present is the type that the table's column has, or NULL.
CREATE OR REPLACE FUNCTION tidemark_load.provide_type(_layers jsonb, _present oid, _request jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    in_use oid[] := ARRAY(
        WITH RECURSIVE chain (id) AS (
            SELECT _present WHERE _present IS NOT NULL
            UNION ALL
            SELECT greatest(typbasetype, typelem) FROM chain JOIN pg_type ON oid = id)
        SELECT id FROM chain);
    was_asked boolean := (_request->'may_make')::boolean AND (_request->'may_alter')::boolean;
    is_missed boolean;
    layer jsonb;
    provided regtype;
    type_name text;
    is_made boolean := false;
    lacks_domain boolean := false;
    lacking text[] := '{}';
    lost_checks text[] := '{}';
BEGIN
    FOR layer IN SELECT jsonb_array_elements(_layers) LOOP
        IF layer->>'kind' = 'built_in' THEN
            type_name := layer->>'name';
        ELSIF layer->>'kind' = 'array' THEN
            -- An array of a domain over an array is not the same as an array with one more dimension.
            type_name := CASE WHEN NOT (lacks_domain AND type_name LIKE '%[]') THEN type_name || '[]' END;
        ELSE
            provided := tidemark_load.provide_layer(layer, type_name, in_use, _request);
            lacks_domain := provided IS NULL;
            type_name := coalesce(provided::text, type_name);

            is_missed := CASE layer->>'kind' WHEN 'enum' THEN was_asked OR (_request->'needs_enum')::boolean
                                             ELSE was_asked AND NOT (_request->'is_shared')::boolean END;
            IF provided IS NULL AND is_missed THEN
                lacking := lacking || format('%I.%I', layer->>'schema', layer->>'name');
            ELSIF tidemark_load.is_made_type(provided) THEN
                is_made := true;
                lost_checks := lost_checks || ARRAY(
                    SELECT format('%I of the domain %s', name, provided)
                    FROM jsonb_to_recordset(layer->'checks') AS given (name name)
                    WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE contypid = provided AND conname = name));
            END IF;
        END IF;
        EXIT WHEN type_name IS NULL;
    END LOOP;

    RETURN jsonb_build_object('type', type_name, 'is_made', is_made, 'lacking', lacking, 'lost_checks', lost_checks);
END $$;

-- Finds or makes a type for each of _columns, which is {field: {column, layers, may_use_made, needs_enum}}. With
-- needs_enum an expression computes with the column, so its enum is made in any case. _request has
--   source, source_schema    a text that stands for the source, and the schema of its table
--   schema, table            the table that is loaded, which need not exist
--   collection               the collection that loads it
--   is_shared                whether the settings show that the table has other writers
--   may_alter                whether a type may be made or altered
--   is_preview               whether the transaction will be rolled back
-- Returns {field: {type, is_made, lacking, lost_checks}}. `type` is null where only text will do, `lacking` names the
-- types that the role could not make, and `lost_checks` the checks that a domain has been left without.
--
-- With this search path, every type is spelled with its schema, and a check can name only what is built in.
CREATE OR REPLACE FUNCTION tidemark_load.provide_types(_columns jsonb, _request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    loaded_table oid := (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                         WHERE nspname = _request->>'schema' AND relname = _request->>'table');
    has_others boolean := (_request->'is_shared')::boolean OR EXISTS (
        SELECT FROM tidemark_load.writer WHERE target = loaded_table AND collection <> _request->>'collection');
    provided jsonb := '{}';
    item record;
BEGIN
    FOR item IN
        SELECT key AS field, value->'layers' AS layers, (value->'may_use_made')::boolean AS may_use_made,
               value->'needs_enum' AS needs_enum, atttypid,
               -- A column that the user made keeps its type, so none is made for it.
               attname IS NULL OR EXISTS (SELECT FROM tidemark_load.writer
                                          WHERE target = loaded_table AND columns ? attname) AS is_ours,
               EXISTS (SELECT FROM pg_depend
                       WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
                         AND classid = 'pg_rewrite'::regclass) AS is_under_view
        FROM jsonb_each(_columns) LEFT JOIN pg_attribute ON attrelid = loaded_table AND attname = value->>'column'
    LOOP
        provided := provided || jsonb_build_object(item.field, tidemark_load.provide_type(
            item.layers, item.atttypid,
            _request || jsonb_build_object('is_shared', has_others, 'may_use_made', item.may_use_made,
                                           'may_make', item.may_use_made AND item.is_ours,
                                           'needs_enum', item.needs_enum, 'is_under_view', item.is_under_view)));
    END LOOP;
    RETURN provided;
END $$;

-- Returns the name of _type with the types that Tidemark has made taken out of it: each domain gives way to its base
-- type, and an enum to text.
CREATE OR REPLACE FUNCTION tidemark_load.plain_type(_type oid, _modifier integer) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    described pg_type := (SELECT t FROM pg_type t WHERE oid = _type);
    element text;
BEGIN
    IF described.typtype = 'b' AND described.typcategory = 'A' AND tidemark_load.is_made_type(described.typelem) THEN
        -- An array of a domain over an array is not the same as an array with one more dimension.
        element := tidemark_load.plain_type(described.typelem, _modifier);
        RETURN CASE WHEN element LIKE '%[]' THEN 'text' ELSE element END || '[]';
    ELSIF described.typtype = 'd' AND tidemark_load.is_made_type(_type) THEN
        RETURN tidemark_load.plain_type(described.typbasetype, described.typtypmod);
    ELSIF described.typtype = 'e' AND tidemark_load.is_made_type(_type) THEN
        RETURN 'text';
    END IF;
    RETURN format_type(_type, _modifier);
END $$;
