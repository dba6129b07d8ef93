-- Keeping history bounded. The caller has locked the collection's lease row.

CREATE FUNCTION tidemark.history_tally(_run tidemark.run) RETURNS void
LANGUAGE sql AS $$
    UPDATE tidemark.tally
    SET runs_succeeded = runs_succeeded + (_run.state = 'succeeded')::integer,
        runs_failed = runs_failed + (_run.state = 'failed')::integer,
        runs_cancelled = runs_cancelled + (_run.state = 'cancelled')::integer,
        rows_read = rows_read + CASE WHEN _run.state = 'succeeded' THEN _run.rows_read ELSE 0 END,
        rows_written = rows_written + _run.rows_written,
        rows_deleted = rows_deleted + _run.rows_deleted
    WHERE collection = _run.collection
$$;

-- Keeps the latest keep_runs runs and checkpoints, and the batches of the latest 20 runs. An older run
-- stays while it is unresolved, or while tidemark.status is made of it.
CREATE FUNCTION tidemark.history_trim(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    kept integer := (SELECT keep_runs FROM tidemark.collection WHERE name = _collection);
    settings bigint[];
BEGIN
    DELETE FROM tidemark.batch
    WHERE run_id = (SELECT id FROM tidemark.run WHERE collection = _collection ORDER BY id DESC OFFSET 20 LIMIT 1);
    DELETE FROM tidemark.checkpoint_history
    WHERE collection = _collection AND id <= (SELECT id FROM tidemark.checkpoint_history
                                              WHERE collection = _collection ORDER BY id DESC OFFSET kept LIMIT 1);
    WITH own AS NOT MATERIALIZED (
        SELECT * FROM tidemark.run WHERE collection = _collection AND verification IS NULL
    ), trimmed AS (
        DELETE FROM tidemark.run
        WHERE collection = _collection AND finished_at IS NOT NULL AND pending IS NULL
          AND id <= (SELECT id FROM own ORDER BY id DESC OFFSET kept LIMIT 1)
          AND id IS DISTINCT FROM (SELECT max(id) FROM own WHERE state = 'succeeded')
          AND id IS DISTINCT FROM (SELECT max(id) FROM own WHERE state = 'succeeded' AND range IS NULL AND NOT is_cut)
          AND id IS DISTINCT FROM (SELECT max(id) FROM own WHERE state IN ('succeeded', 'failed'))
          AND id IS DISTINCT FROM (SELECT max(id) FROM own WHERE rows_written + rows_deleted > 0)
        RETURNING sealed_id
    )
    SELECT array_agg(DISTINCT sealed_id) INTO settings FROM trimmed;
    PERFORM tidemark.sealed_discard(settings);
END $$;

-- What a worker needs to tell orphaned staging from the rest: {installation, token, keep}. Whatever is
-- older than the token is an orphan, unless its collection is running or has a run that could be retried.
CREATE FUNCTION tidemark.history_sweep_terms() RETURNS jsonb
LANGUAGE sql AS $$
    SELECT jsonb_build_object('installation', id, 'token', tidemark.lease_next_token(0), 'keep', (
        SELECT coalesce(jsonb_agg(c.first_name ORDER BY c.first_name), '[]')
        FROM tidemark.collection c,
             LATERAL (SELECT * FROM tidemark.run WHERE collection = c.name ORDER BY id DESC LIMIT 1) latest
        WHERE latest.finished_at IS NULL OR latest.plan IS NOT NULL))
    FROM tidemark.installation
$$;
