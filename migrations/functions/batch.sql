-- Batches, which are the pieces that a run's read is cut into.
--
--   waiting --batch_claim()--> reading --batch_collect()--> done
--      ^                          |
--      +-----batch_release()------+
--
-- Each claim starts a new attempt, with a higher number, and only the latest attempt may report. An attempt may add new
-- batches to the run, and may leave a remainder, which is a new batch for what it did not get to read.
--
-- The column `place` gives the batches the order in which their results are merged, whenever they happen to finish. A
-- planned batch has its own number as its place. An added batch extends its parent's place, and a remainder shares it.
-- Suppose that a run plans two batches, and batch 1 adds two more and leaves a remainder. They sort like this:
--
--   batch   place
--   1       {1}      planned
--   5       {1}      the remainder of batch 1
--   3       {1,3}    added by batch 1
--   4       {1,4}    added by batch 1
--   2       {2}      planned

-- Whether every batch of a run is done.
CREATE FUNCTION tidemark.batch_all_done(_run bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- The two states are tested apart, because each has a partial index of its own.
    RETURN (
        SELECT NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'reading')
           AND NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'waiting'));
END $$;

-- Returns a batch's latest attempt, as RPC clients see it. The outcome is one of:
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
        'attempt', _batch.attempt,
        'worker', _batch.worker,
        'started_at', _batch.started_at,
        'ended_at', _batch.ended_at,
        'error', CASE WHEN _batch.outcome = 'failed' THEN _batch.error END,
        -- An outcome is stored only for an attempt that has reported.
        'outcome', coalesce(_batch.outcome, CASE WHEN _batch.state = 'reading' THEN 'reading' ELSE 'interrupted' END))
$$;

-- Whether a batch's source has asked for a pause since the batch's latest attempt began, or has no budget now.
CREATE FUNCTION tidemark.batch_was_throttled(_batch tidemark.batch) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (
        SELECT
        FROM tidemark.budget
        JOIN tidemark.run r ON r.source = connection
        WHERE r.id = _batch.run_id
          AND (throttled_until > _batch.started_at OR NOT tidemark.budget_is_open(connection)));
END $$;

-- Whether a run may start one more batch within its source connection's `concurrency`, which holds across the cluster.
--
-- The run that has just finished a batch is always the first to ask for the room that this frees, since other runs only
-- poll. Left at that, one run could keep a connection for ever. So room is kept for each other run that has been
-- refused ("crowded") and that goes first. The first of these that differs decides which of two runs goes first:
--
--   1. the higher priority
--   2. the fewer batches being read
--   3. being crowded
--   4. the longer wait, once that has lasted a second
--
-- Rule 4 is needed because a run with many batches is crowded too: it asks for another as soon as it gets one. Its wait
-- starts again with each batch that it gets. The second's delay is its turn. Without that, the room would stand empty
-- after every single batch, until the other run's next poll.
--
-- For example, let the limit be 2. Run A is reading one batch and has just finished another, and run B is crowded and
-- is reading none. If A asks, the count is 1 being read and 1 kept for B, by rule 2, so A is refused. If B asks, the
-- count is 1, so B may start.
CREATE FUNCTION tidemark.batch_has_room(_run bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    source_connection tidemark.connection;
BEGIN
    SELECT c.* INTO source_connection
    FROM tidemark.connection c
    JOIN tidemark.run r ON r.source = c.name
    WHERE r.id = _run;
    IF source_connection.concurrency IS NULL THEN
        RETURN true;
    END IF;

    -- Runs of one connection must count one at a time. A lock on the connection's row would do that too, but it would
    -- wait behind config_apply() while the caller holds a lease row, which config_apply() waits for.
    PERFORM pg_advisory_xact_lock(hashtextextended('tidemark connection ' || source_connection.name, 0));

    RETURN source_connection.concurrency > (
        -- Every live run that reads from the connection, including this one.
        WITH contenders AS (
            SELECT r.id,
                   r.priority,
                   is_crowded,
                   (SELECT count(*) FROM tidemark.batch WHERE run_id = r.id AND state = 'reading') AS reading,
                   CASE WHEN is_crowded AND l.crowded_since < statement_timestamp() - interval '1 s'
                        THEN l.crowded_since
                        ELSE 'infinity' END AS overdue_since
            FROM tidemark.lease l
            JOIN tidemark.run r ON r.id = l.run_id,
                 coalesce(r.crowded_until > clock_timestamp(), false) AS is_crowded
            WHERE r.source = source_connection.name
              AND (l.expires_at > clock_timestamp() OR r.id = _run))

        -- The batches being read, and one more for each crowded run that goes before this one. The two rows that are
        -- compared have one field for each of the four rules, and the lesser row goes first.
        SELECT sum(other.reading) + count(*) FILTER (
            WHERE other.is_crowded
              AND (-other.priority, other.reading, false, other.overdue_since)
                < (-own.priority, own.reading, NOT own.is_crowded, own.overdue_since))
        FROM contenders own, contenders other
        WHERE own.id = _run);
END $$;

-- Notes that batch_has_room() has refused a run, which is then "crowded" for the next second or two. The caller has
-- locked the lease row.
CREATE FUNCTION tidemark.batch_note_crowded(_run bigint) RETURNS void
LANGUAGE sql AS $$
    -- The wait begins with the first refusal since the run last got a batch, which cleared crowded_until.
    UPDATE tidemark.lease l
    SET crowded_since = clock_timestamp()
    FROM tidemark.run r
    WHERE l.run_id = _run AND r.id = _run AND (r.crowded_until IS NULL OR l.crowded_since IS NULL);

    -- A run asks several times a second, and one write a second is enough.
    UPDATE tidemark.run
    SET crowded_until = clock_timestamp() + interval '2 s'
    WHERE id = _run AND coalesce(crowded_until < clock_timestamp() + interval '1 s', true);
$$;

-- Starts an attempt by _worker at the first batch that is due, and returns {batch, attempt, failures, spec}.
-- Returns NULL if none is due, or if the source connection has no room or no budget.
CREATE FUNCTION tidemark.batch_claim(_run bigint, _token bigint, _worker text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    due_batch integer;
    claimed jsonb;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);

    -- A closing batch waits until all ordinary ones are done. So this looks among the ordinary batches while any of
    -- them is unfinished, and among the closing batches after that.
    SELECT batch INTO due_batch
    FROM tidemark.batch
    WHERE run_id = _run
      AND state = 'waiting'
      AND not_before <= clock_timestamp()
      AND is_closing = (
          NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'waiting' AND NOT is_closing)
          AND NOT EXISTS (SELECT FROM tidemark.batch WHERE run_id = _run AND state = 'reading' AND NOT is_closing))
    ORDER BY batch
    LIMIT 1;

    IF NOT FOUND OR NOT tidemark.budget_is_open((SELECT source FROM tidemark.run WHERE id = _run)) THEN
        -- The lock on the lease row is all that this call has written, and its commit need not wait for the disk.
        PERFORM set_config('synchronous_commit', 'off', true);
        RETURN NULL;
    ELSIF NOT tidemark.batch_has_room(_run) THEN
        PERFORM tidemark.batch_note_crowded(_run);
        RETURN NULL;
    END IF;

    -- The run has got a batch, so its wait for room is over.
    UPDATE tidemark.run SET crowded_until = NULL WHERE id = _run AND crowded_until IS NOT NULL;

    -- The previous attempt goes to the front of `earlier`, which keeps 20 for the console's timeline.
    UPDATE tidemark.batch b
    SET state = 'reading',
        attempt = attempt + 1,
        worker = _worker,
        started_at = clock_timestamp(),
        ended_at = NULL,
        outcome = NULL,
        earlier = CASE WHEN attempt = 0 THEN earlier ELSE tidemark.batch_describe_attempt(b) || earlier[:19] END
    WHERE run_id = _run AND batch = due_batch
    RETURNING jsonb_build_object('batch', batch, 'attempt', attempt, 'failures', failures, 'spec', spec)
    INTO claimed;

    RETURN claimed;
END $$;

-- Stores an attempt's result, over any earlier one, and marks its batch as done. _added is an array with the spec of
-- each batch that the attempt has added. _remainder is the spec of what it left unread, or NULL.
-- Returns false, and changes nothing, for an attempt that has been replaced or has already reported.
CREATE FUNCTION tidemark.batch_collect(
    _run bigint, _token bigint, _batch integer, _attempt integer, _rows bigint, _accumulator jsonb, _added jsonb,
    _remainder jsonb)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    finished tidemark.batch;
    batch_count integer;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);

    UPDATE tidemark.batch b
    SET state = 'done',
        ended_at = clock_timestamp(),
        outcome = CASE WHEN _remainder IS NOT NULL AND tidemark.batch_was_throttled(b) THEN 'throttled' ELSE 'done' END
    WHERE run_id = _run AND batch = _batch AND attempt = _attempt AND state = 'reading'
    RETURNING * INTO finished;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    -- The run's totals gain the new batches and this attempt's rows, and lose the rows of any result that it replaces.
    UPDATE tidemark.run
    SET batches = batches + jsonb_array_length(_added) + (_remainder IS NOT NULL)::integer,
        rows_read = rows_read + _rows - coalesce(
            (SELECT rows_read FROM tidemark.read_batch_result WHERE run_id = _run AND batch = _batch), 0)
    WHERE id = _run
    RETURNING batches INTO batch_count;
    IF batch_count > 500000 THEN
        RAISE 'the read has grown past the limit of 500,000 batches';
    END IF;

    INSERT INTO tidemark.read_batch_result (run_id, batch, attempt, accumulator, rows_read, worker)
    VALUES (_run, _batch, _attempt, _accumulator, _rows, finished.worker)
    ON CONFLICT (run_id, batch) DO UPDATE
    SET (attempt, accumulator, rows_read, worker, finished_at) =
        (excluded.attempt, excluded.accumulator, excluded.rows_read, excluded.worker, excluded.finished_at);

    -- The new batches take the numbers up to batch_count: first the added ones, and last the remainder. The comment at
    -- the top of this file explains their places.
    INSERT INTO tidemark.batch (run_id, batch, place, spec)
    SELECT _run, batch, finished.place || batch, spec
    FROM jsonb_array_elements(_added) WITH ORDINALITY AS added (spec, n),
         LATERAL (SELECT batch_count - (_remainder IS NOT NULL)::integer - jsonb_array_length(_added) + n::integer)
             AS numbered (batch)
    UNION ALL
    SELECT _run, batch_count, finished.place, _remainder WHERE _remainder IS NOT NULL;

    RETURN true;
END $$;

-- Ends an attempt that has no result, and puts its batch back, to be claimed again after _delay_ms. With a NULL _error
-- the attempt was only held up, and does not count as a failure. Does nothing for an attempt that has been replaced.
CREATE FUNCTION tidemark.batch_release(
    _run bigint, _token bigint, _batch integer, _attempt integer, _error text, _delay_ms integer)
RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);

    UPDATE tidemark.batch b
    SET state = 'waiting',
        not_before = clock_timestamp() + _delay_ms * interval '1 ms',
        failures = failures + (_error IS NOT NULL)::integer,
        error = coalesce(_error, error),
        ended_at = clock_timestamp(),
        outcome = CASE WHEN _error IS NOT NULL THEN 'failed'
                       WHEN tidemark.batch_was_throttled(b) THEN 'throttled'
                       ELSE 'busy' END
    WHERE run_id = _run AND batch = _batch AND attempt = _attempt AND state = 'reading';
$$;

-- Returns a run's results in the plan's order, and never in the order in which they finished. A batch and its
-- remainders share a place, and so have the same number in `series`.
CREATE FUNCTION tidemark.batch_results(_run bigint)
RETURNS TABLE (batch integer, attempt integer, rows_read bigint, series bigint, accumulator jsonb)
LANGUAGE sql STABLE AS $$
    SELECT r.batch, r.attempt, r.rows_read, dense_rank() OVER (ORDER BY b.place), r.accumulator
    FROM tidemark.read_batch_result r
    JOIN tidemark.batch b USING (run_id, batch)
    WHERE r.run_id = _run
    ORDER BY b.place, b.batch
$$;
