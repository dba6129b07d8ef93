-- Keeps the history of runs from growing without bound, and keeps the totals that must outlast it.
--
-- A continuous schedule would fill any history within minutes. So its routine runs and their checkpoints (see
-- continuous.sql) are counted apart, and push out only each other.

-- Adds a run that has just ended to its collection's totals, from which the metrics are made. The caller has locked the
-- lease row.
CREATE FUNCTION tidemark.history_tally(_run tidemark.run) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.tally
    SET runs_succeeded = runs_succeeded + (_run.state = 'succeeded')::integer,
        runs_failed = runs_failed + (_run.state = 'failed')::integer,
        runs_cancelled = runs_cancelled + (_run.state = 'cancelled')::integer,
        rows_read = rows_read + CASE WHEN _run.state = 'succeeded' THEN _run.rows_read ELSE 0 END,
        rows_written = rows_written + _run.rows_written,
        rows_deleted = rows_deleted + _run.rows_deleted
    WHERE collection = _run.collection;
END $$;

-- Returns how many runs, or checkpoints, a collection keeps of the routine kind or of the other.
CREATE FUNCTION tidemark.history_count_kept(_keep_runs integer, _routine boolean) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN _routine THEN least(_keep_runs, 100) ELSE _keep_runs END
$$;

-- Removes the old entries from the history of a collection's checkpoint.
CREATE FUNCTION tidemark.history_trim_checkpoints(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    keep_count integer := (SELECT keep_runs FROM tidemark.collection WHERE name = _collection);
    routine boolean;
BEGIN
    FOREACH routine IN ARRAY '{false,true}'::boolean[] LOOP
        DELETE FROM tidemark.checkpoint_history
        WHERE collection = _collection AND is_routine = routine
          AND id <= (SELECT id FROM tidemark.checkpoint_history
                     WHERE collection = _collection AND is_routine = routine
                     ORDER BY id DESC OFFSET tidemark.history_count_kept(keep_count, routine) LIMIT 1);
    END LOOP;
END $$;

-- Removes a collection's old runs, either among the routine ones or among the others, as _routine says. Of those that
-- stay, the latest 20 keep their batches.
CREATE FUNCTION tidemark.history_trim_runs(_collection text, _routine boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    keep_count integer := (SELECT keep_runs FROM tidemark.collection WHERE name = _collection);
    newest_old_id bigint;
    sealed_ids bigint[];
BEGIN
    -- This function is called for each new run, so only one run at a time drops out of the latest 20.
    DELETE FROM tidemark.batch
    WHERE run_id = (SELECT id FROM tidemark.run
                    WHERE collection = _collection AND is_routine = _routine
                    ORDER BY id DESC OFFSET 20 LIMIT 1);

    -- Verifications do not count towards keep_runs, and go when the runs around them do.
    SELECT id INTO newest_old_id
    FROM tidemark.run
    WHERE collection = _collection AND is_routine = _routine AND verification IS NULL
    ORDER BY id DESC OFFSET tidemark.history_count_kept(keep_count, _routine) LIMIT 1;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    WITH syncs AS NOT MATERIALIZED (
        SELECT * FROM tidemark.run WHERE collection = _collection AND verification IS NULL
    ), trimmed AS (
        DELETE FROM tidemark.run
        WHERE collection = _collection AND is_routine = _routine AND id <= newest_old_id
          -- A run stays while it is under way, and while it is not known whether it has landed.
          AND finished_at IS NOT NULL
          AND pending IS NULL
          -- So do the four runs from which tidemark.status takes last_success_at, complete_to, last_error and
          -- last_data_at, in that order.
          AND id IS DISTINCT FROM (SELECT max(id) FROM syncs WHERE state = 'succeeded')
          AND id IS DISTINCT FROM (SELECT max(id) FROM syncs WHERE state = 'succeeded' AND range IS NULL AND NOT is_cut)
          AND id IS DISTINCT FROM (SELECT max(id) FROM syncs WHERE state IN ('succeeded', 'failed'))
          AND id IS DISTINCT FROM (SELECT max(id) FROM syncs WHERE rows_written + rows_deleted > 0)
        RETURNING sealed_id
    )
    SELECT array_agg(DISTINCT sealed_id) INTO sealed_ids FROM trimmed;

    PERFORM tidemark.sealed_discard(sealed_ids);
END $$;

-- Removes a collection's old history. The caller has locked the lease row.
CREATE FUNCTION tidemark.history_trim(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.history_trim_checkpoints(_collection);
    PERFORM tidemark.history_trim_runs(_collection, false);
    PERFORM tidemark.history_trim_runs(_collection, true);
END $$;

-- Returns {installation, token, keep}, which a worker needs in order to tell orphaned staging tables from the others.
-- A staging table of the installation is an orphan if it is older than the token, which stands for the present moment,
-- unless its collection is in `keep`. That lists the first names of the collections whose latest run is under way, or
-- still has a plan and so could be retried.
CREATE FUNCTION tidemark.history_sweep_terms() RETURNS jsonb
LANGUAGE sql AS $$
    SELECT jsonb_build_object(
        'installation', id,
        'token', tidemark.lease_next_token(0),
        'keep', (SELECT coalesce(jsonb_agg(c.first_name ORDER BY c.first_name), '[]')
                 FROM tidemark.collection c,
                      LATERAL (SELECT * FROM tidemark.run WHERE collection = c.name ORDER BY id DESC LIMIT 1) AS latest
                 WHERE latest.finished_at IS NULL OR latest.plan IS NOT NULL))
    FROM tidemark.installation
$$;
