-- Batches: waiting -> reading -> done, and back to waiting when an attempt fails.

CREATE FUNCTION tidemark.batch_all_done(_run bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'reading')
       AND NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'waiting')
$$;

-- Starts an attempt at the first batch that is due, and returns {batch, attempt, failures, spec}.
-- Returns NULL if none is due, or if the source connection is at its limit across the cluster.
CREATE FUNCTION tidemark.batch_claim(_run bigint, _token bigint, _worker text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    link tidemark.connection;
    claimed jsonb;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);
    SELECT c.* INTO link FROM tidemark.connection c JOIN tidemark.run r ON r.source = c.name WHERE r.id = _run;
    -- Not a row lock: config_apply takes those before it takes a lease row, and we would deadlock.
    PERFORM pg_advisory_xact_lock(hashtextextended('tidemark connection ' || link.name, 0));
    IF link.concurrency <= (
        SELECT count(*)
        FROM tidemark.batch b
        JOIN tidemark.lease l ON l.run_id = b.run_id AND l.expires_at > clock_timestamp()
        JOIN tidemark.run r ON r.id = b.run_id AND r.source = link.name
        WHERE b.state = 'reading')
    THEN
        RETURN NULL;
    END IF;

    UPDATE tidemark.batch SET state = 'reading', attempt = attempt + 1, worker = _worker
    WHERE run_id = _run AND batch = (
        SELECT batch FROM tidemark.batch
        WHERE run_id = _run AND state = 'waiting' AND not_before <= clock_timestamp()
        ORDER BY batch LIMIT 1)
    RETURNING jsonb_build_object('batch', batch, 'attempt', attempt, 'failures', failures, 'spec', spec)
    INTO claimed;
    RETURN claimed;
END $$;

-- Stores an attempt's result, over any earlier one, with the batches that it added. Returns false,
-- and changes nothing, for an attempt that has been replaced or has reported before.
CREATE FUNCTION tidemark.batch_collect(
    _run bigint, _token bigint, _batch integer, _attempt integer, _rows bigint, _accumulator jsonb, _added jsonb)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    done tidemark.batch;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);
    UPDATE tidemark.batch SET state = 'done'
    WHERE run_id = _run AND batch = _batch AND attempt = _attempt AND state = 'reading'
    RETURNING * INTO done;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    UPDATE tidemark.run
    SET rows_read = rows_read + _rows - coalesce(
        (SELECT rows_read FROM tidemark.read_batch_result WHERE run_id = _run AND batch = _batch), 0)
    WHERE id = _run;
    INSERT INTO tidemark.read_batch_result (run_id, batch, attempt, accumulator, rows_read, worker)
    VALUES (_run, _batch, _attempt, _accumulator, _rows, done.worker)
    ON CONFLICT (run_id, batch) DO UPDATE
    SET (attempt, accumulator, rows_read, worker, finished_at) =
        (excluded.attempt, excluded.accumulator, excluded.rows_read, excluded.worker, excluded.finished_at);
    INSERT INTO tidemark.batch (run_id, batch, place, spec)
    SELECT _run, n + (SELECT max(batch) FROM tidemark.batch WHERE run_id = _run), done.place || n::integer, spec
    FROM jsonb_array_elements(_added) WITH ORDINALITY AS b (spec, n);
    RETURN true;
END $$;

-- Puts a batch back, to be claimed after _delay_ms. With no _error, it does not count as a failure.
CREATE FUNCTION tidemark.batch_release(
    _run bigint, _token bigint, _batch integer, _attempt integer, _error text, _delay_ms integer) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    UPDATE tidemark.batch
    SET state = 'waiting', not_before = clock_timestamp() + _delay_ms * interval '1 ms',
        failures = failures + (_error IS NOT NULL)::integer, error = coalesce(_error, error)
    WHERE run_id = _run AND batch = _batch AND attempt = _attempt AND state = 'reading';
$$;

-- A run's results in the plan's order, never in the order that they finished.
CREATE FUNCTION tidemark.batch_results(_run bigint) RETURNS SETOF tidemark.read_batch_result
LANGUAGE sql STABLE AS $$
    SELECT r.* FROM tidemark.read_batch_result r JOIN tidemark.batch b USING (run_id, batch)
    WHERE r.run_id = _run ORDER BY b.place
$$;
