-- Batches: waiting -> reading -> done, and back to waiting when an attempt fails.

CREATE FUNCTION tidemark.batch_all_done(_run bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'reading')
       AND NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'waiting')
$$;

-- A batch's latest attempt, as RPC clients see it. The outcome is one of:
--
--   reading       it is under way
--   done          it has a result
--   throttled     it met a rate limit, and what it had not read was left for later
--   failed        with `error`
--   busy          the worker or the source had no room for it
--   interrupted   its run ended, or was taken over
CREATE FUNCTION tidemark.batch_describe_attempt(_batch tidemark.batch) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'attempt', _batch.attempt, 'worker', _batch.worker, 'started_at', _batch.started_at,
        'ended_at', _batch.ended_at, 'error', CASE WHEN _batch.outcome = 'failed' THEN _batch.error END,
        'outcome', coalesce(_batch.outcome, CASE WHEN _batch.state = 'reading' THEN 'reading' ELSE 'interrupted' END))
$$;

-- Whether a batch's source has asked for a pause since its latest attempt began, or has no budget now.
CREATE FUNCTION tidemark.batch_was_throttled(_batch tidemark.batch) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM tidemark.budget JOIN tidemark.run r ON r.source = connection
                   WHERE r.id = _batch.run_id
                     AND (throttled_until > _batch.started_at OR NOT tidemark.budget_is_open(connection)));
END $$;

-- Whether a run may read one more batch within its connection's limit, across the cluster.
--
-- The run that has just finished a batch is always the first to ask for its place, since other runs only poll.
-- So a place is kept for each run that was refused one ("crowded") and goes first. The first of these that differs
-- decides which of two runs goes first:
--
--   1. the higher priority
--   2. the fewer batches in hand
--   3. being crowded
--   4. the longer wait, once that has lasted a second
--
-- Rule 4 is needed because a run with many batches is crowded too: it asks for another as soon as it gets one.
-- Its wait starts again with each batch that it gets. The second's delay is its turn, without which the place would
-- stand empty until the other run's next poll after every single batch.
CREATE FUNCTION tidemark.batch_has_room(_run bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    link tidemark.connection;
BEGIN
    SELECT c.* INTO link FROM tidemark.connection c JOIN tidemark.run r ON r.source = c.name WHERE r.id = _run;
    IF link.concurrency IS NULL THEN
        RETURN true;
    END IF;
    -- Not a row lock, which would wait behind config_apply while holding a lease row.
    PERFORM pg_advisory_xact_lock(hashtextextended('tidemark connection ' || link.name, 0));
    RETURN link.concurrency > (
        WITH rivals AS (
            SELECT r.id, r.priority, crowded,
                   (SELECT count(*) FROM tidemark.batch WHERE run_id = r.id AND state = 'reading') AS reading,
                   CASE WHEN crowded AND l.crowded_since < statement_timestamp() - interval '1 s'
                        THEN l.crowded_since ELSE 'infinity' END AS overdue_since
            FROM tidemark.lease l JOIN tidemark.run r ON r.id = l.run_id,
                 coalesce(r.crowded_until > clock_timestamp(), false) crowded
            WHERE r.source = link.name AND (l.expires_at > clock_timestamp() OR r.id = _run))
        SELECT sum(other.reading) + count(*) FILTER (
            WHERE other.crowded
              AND (-other.priority, other.reading, false, other.overdue_since)
                < (-own.priority, own.reading, NOT own.crowded, own.overdue_since))
        FROM rivals own, rivals other WHERE own.id = _run);
END $$;

-- Notes that a run was refused a place, and is still asking. The caller has locked the lease row.
CREATE FUNCTION tidemark.batch_note_crowded(_run bigint) RETURNS void
LANGUAGE sql AS $$
    UPDATE tidemark.lease l SET crowded_since = clock_timestamp()
    FROM tidemark.run r
    WHERE l.run_id = _run AND r.id = _run AND (r.crowded_until IS NULL OR l.crowded_since IS NULL);

    -- A run asks several times a second, and one write a second is enough.
    UPDATE tidemark.run SET crowded_until = clock_timestamp() + interval '2 s'
    WHERE id = _run AND coalesce(crowded_until < clock_timestamp() + interval '1 s', true);
$$;

-- Starts an attempt at the first batch that is due, and returns {batch, attempt, failures, spec}.
-- Returns NULL if none is due, or if the source connection has no room or no budget.
CREATE FUNCTION tidemark.batch_claim(_run bigint, _token bigint, _worker text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    due integer;
    claimed jsonb;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);
    SELECT batch INTO due FROM tidemark.batch
    WHERE run_id = _run AND state = 'waiting' AND not_before <= clock_timestamp() AND is_closing = (
        NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'waiting' AND NOT is_closing)
        AND NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'reading' AND NOT is_closing))
    ORDER BY batch LIMIT 1;
    IF NOT FOUND OR NOT tidemark.budget_is_open((SELECT source FROM tidemark.run WHERE id = _run)) THEN
        RETURN NULL;
    ELSIF NOT tidemark.batch_has_room(_run) THEN
        PERFORM tidemark.batch_note_crowded(_run);
        RETURN NULL;
    END IF;

    UPDATE tidemark.run SET crowded_until = NULL WHERE id = _run AND crowded_until IS NOT NULL;
    UPDATE tidemark.batch b
    SET state = 'reading', attempt = attempt + 1, worker = _worker,
        started_at = clock_timestamp(), ended_at = NULL, outcome = NULL,
        earlier = CASE WHEN attempt = 0 THEN earlier ELSE tidemark.batch_describe_attempt(b) || earlier[:19] END
    WHERE run_id = _run AND batch = due
    RETURNING jsonb_build_object('batch', batch, 'attempt', attempt, 'failures', failures, 'spec', spec)
    INTO claimed;
    RETURN claimed;
END $$;

-- Stores an attempt's result, over any earlier one, with the batches that it added and its own remainder,
-- which may be NULL. Returns false, and changes nothing, for an attempt that has been replaced or has reported.
CREATE FUNCTION tidemark.batch_collect(
    _run bigint, _token bigint, _batch integer, _attempt integer, _rows bigint, _accumulator jsonb, _added jsonb,
    _remainder jsonb)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    done tidemark.batch;
    total integer;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);
    UPDATE tidemark.batch b
    SET state = 'done', ended_at = clock_timestamp(),
        outcome = CASE WHEN _remainder IS NOT NULL AND tidemark.batch_was_throttled(b) THEN 'throttled' ELSE 'done' END
    WHERE run_id = _run AND batch = _batch AND attempt = _attempt AND state = 'reading'
    RETURNING * INTO done;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    UPDATE tidemark.run
    SET batches = batches + jsonb_array_length(_added) + (_remainder IS NOT NULL)::integer,
        rows_read = rows_read + _rows - coalesce(
            (SELECT rows_read FROM tidemark.read_batch_result WHERE run_id = _run AND batch = _batch), 0)
    WHERE id = _run
    RETURNING batches INTO total;
    IF total > 500000 THEN
        RAISE 'the read has grown past the limit of 500,000 batches';
    END IF;
    INSERT INTO tidemark.read_batch_result (run_id, batch, attempt, accumulator, rows_read, worker)
    VALUES (_run, _batch, _attempt, _accumulator, _rows, done.worker)
    ON CONFLICT (run_id, batch) DO UPDATE
    SET (attempt, accumulator, rows_read, worker, finished_at) =
        (excluded.attempt, excluded.accumulator, excluded.rows_read, excluded.worker, excluded.finished_at);
    INSERT INTO tidemark.batch (run_id, batch, place, spec)
    SELECT _run, batch, done.place || batch, spec
    FROM jsonb_array_elements(_added) WITH ORDINALITY AS b (spec, n),
         LATERAL (SELECT total - (_remainder IS NOT NULL)::integer - jsonb_array_length(_added) + n::integer) a (batch)
    UNION ALL
    SELECT _run, total, done.place, _remainder WHERE _remainder IS NOT NULL;
    RETURN true;
END $$;

-- Puts a batch back, to be claimed after _delay_ms. With no _error, it does not count as a failure.
CREATE FUNCTION tidemark.batch_release(
    _run bigint, _token bigint, _batch integer, _attempt integer, _error text, _delay_ms integer) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    UPDATE tidemark.batch b
    SET state = 'waiting', not_before = clock_timestamp() + _delay_ms * interval '1 ms',
        failures = failures + (_error IS NOT NULL)::integer, error = coalesce(_error, error),
        ended_at = clock_timestamp(),
        outcome = CASE WHEN _error IS NOT NULL THEN 'failed'
                       WHEN tidemark.batch_was_throttled(b) THEN 'throttled' ELSE 'busy' END
    WHERE run_id = _run AND batch = _batch AND attempt = _attempt AND state = 'reading';
$$;

-- A run's results in the plan's order, never in the order that they finished. A batch and its remainders are
-- one series.
CREATE FUNCTION tidemark.batch_results(_run bigint)
RETURNS TABLE (batch integer, attempt integer, rows_read bigint, series bigint, accumulator jsonb)
LANGUAGE sql STABLE AS $$
    SELECT r.batch, r.attempt, r.rows_read, dense_rank() OVER (ORDER BY b.place), r.accumulator
    FROM tidemark.read_batch_result r JOIN tidemark.batch b USING (run_id, batch)
    WHERE r.run_id = _run ORDER BY b.place, b.batch
$$;
