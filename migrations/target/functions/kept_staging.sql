-- Lends out the staging tables that are kept from one run to the next. worker/load/staging/kept_staging.h explains why.
--
-- A dump of the target has every table locked for as long as it takes. So nothing here waits for the lock that DROP and
-- TRUNCATE need, and each function has a way to do without it.

-- The kept table _name and its list, as far as they exist. Those that were made under another role are left alone.
CREATE OR REPLACE FUNCTION tidemark_load.kept_staging_list_tables(_name text) RETURNS regclass[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT oid FROM pg_class
                 WHERE oid IN (to_regclass('tidemark_load.' || _name), to_regclass('tidemark_load.' || _name || '_unread'))
                   AND pg_has_role(relowner, 'USAGE'));
END $$;

-- A text that changes when one of the tables is dropped, or loses a column, as to DROP TYPE ... CASCADE.
CREATE OR REPLACE FUNCTION tidemark_load.kept_staging_describe(_tables regclass[]) RETURNS text
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT string_agg(concat_ws(' ', attrelid, atttypid, atttypmod), ',' ORDER BY attrelid, attnum)
            FROM pg_attribute
            WHERE attrelid = ANY (_tables::oid[]) AND attnum > 0);
END $$;

-- Runs _command, which is DROP TABLE or TRUNCATE, on the tables. Returns false if another session is using them.
CREATE OR REPLACE FUNCTION tidemark_load.kept_staging_try(_command text, _tables regclass[]) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(_tables) > 0 THEN
        EXECUTE format('LOCK %s NOWAIT', array_to_string(_tables, ', '));
        EXECUTE format('%s %s', _command, array_to_string(_tables, ', '));
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Lends the table _name to the plan with the staging name _load, and has _script make it unless it is there as that
-- script made it. Returns false if the plan must do without it.
CREATE OR REPLACE FUNCTION tidemark_load.kept_staging_borrow(
    _scope text, _token bigint, _task bigint, _name text, _load text, _script text)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    kept tidemark_load.kept_staging;
    tables regclass[];
BEGIN
    INSERT INTO tidemark_load.kept_staging AS k (scope, token, task, name, load, lent_at)
    VALUES (_scope, _token, _task, _name, _load, now())
    ON CONFLICT (scope, name) DO UPDATE SET token = _token, task = _task, load = _load, lent_at = now()
    WHERE k.load IS NULL AND (k.token, k.task) < (_token, _task)
    RETURNING * INTO kept;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    tables := tidemark_load.kept_staging_list_tables(_name);
    IF kept.script = _script AND kept.columns = tidemark_load.kept_staging_describe(tables) THEN
        RETURN true;
    END IF;

    PERFORM tidemark_load.kept_staging_try('DROP TABLE', tables);
    IF to_regclass('tidemark_load.' || _name) IS NOT NULL THEN
        UPDATE tidemark_load.kept_staging SET load = NULL WHERE scope = _scope AND name = _name;
        RETURN false;
    END IF;
    EXECUTE _script;

    UPDATE tidemark_load.kept_staging
    SET script = _script, columns = tidemark_load.kept_staging_describe(tidemark_load.kept_staging_list_tables(_name))
    WHERE scope = _scope AND name = _name;
    RETURN true;
END $$;

-- Empties the table _name and ends its loan. With _drops, it is dropped if that is possible.
CREATE OR REPLACE FUNCTION tidemark_load.kept_staging_return(_scope text, _name text, _drops boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- Deleted rows take up room until the table is truncated. That writes to the catalog, and so waits for this size.
    max_bytes CONSTANT bigint := 512 * 1024;
    tables regclass[] := tidemark_load.kept_staging_list_tables(_name);
    kept_table regclass;
BEGIN
    -- Statistics have values of the rows in them, and would mislead the next run. Only a drop removes them.
    FOREACH kept_table IN ARRAY tables LOOP
        _drops := _drops OR (SELECT reltuples >= 0 FROM pg_class WHERE oid = kept_table);
    END LOOP;
    IF _drops AND tidemark_load.kept_staging_try('DROP TABLE', tables) THEN
        DELETE FROM tidemark_load.kept_staging WHERE scope = _scope AND name = _name;
        RETURN;
    END IF;

    FOREACH kept_table IN ARRAY tables LOOP
        CONTINUE WHEN pg_table_size(kept_table) > max_bytes
                      AND tidemark_load.kept_staging_try('TRUNCATE', ARRAY[kept_table]);
        EXECUTE format('DELETE FROM %s', kept_table);
    END LOOP;
    UPDATE tidemark_load.kept_staging SET load = NULL WHERE scope = _scope AND name = _name;
END $$;

-- Drops up to _limit of the tables that tasks before _token and _task have borrowed, and returns how many it found:
-- those that are still on loan, and those that have not been lent for _unused_ms. It spares the loans of the staging
-- name _keep, to which a table of a table set adds _tPOSITION_ATTEMPT.
CREATE OR REPLACE FUNCTION tidemark_load.kept_staging_drop_older(
    _scope text, _token bigint, _task bigint, _keep text, _unused_ms bigint, _limit integer)
RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    older_name text;
    found_count integer := 0;
BEGIN
    FOR older_name IN
        SELECT name FROM tidemark_load.kept_staging
        WHERE scope = _scope AND (token, task) < (_token, _task)
          AND CASE WHEN load IS NULL THEN lent_at <= now() - _unused_ms * interval '1 ms'
                   ELSE starts_with(load || '_', _keep || '_') IS NOT TRUE END
        LIMIT _limit
        FOR UPDATE
    LOOP
        -- A table that can only be emptied is not to be found again by this task.
        UPDATE tidemark_load.kept_staging SET token = _token, task = _task WHERE scope = _scope AND name = older_name;
        PERFORM tidemark_load.kept_staging_return(_scope, older_name, true);
        found_count := found_count + 1;
    END LOOP;
    RETURN found_count;
END $$;
