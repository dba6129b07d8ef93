-- Checkpoints, which say where a collection's next incremental read begins. A collection that reads everything in each
-- run has none.
--
-- A checkpoint's column `load` is the staging name of the last run that landed. The target's receipt has the same name
-- for as long as the two are in step, and run_settle() checks that.

-- Makes _value a collection's checkpoint, or with NULL removes the checkpoint, and enters the change in the history.
-- _run is NULL if an operator made the change. The caller has locked the lease row.
CREATE FUNCTION tidemark.checkpoint_store(_collection text, _value jsonb, _run bigint, _load text)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    stored_at timestamptz := clock_timestamp();
    replaced_at timestamptz;
    routine boolean;
BEGIN
    DELETE FROM tidemark.checkpoint WHERE collection = _collection RETURNING committed_at INTO replaced_at;

    -- Of the checkpoints of continuous runs, the first in each hour stays in the history as those of other runs do.
    routine := (SELECT is_continuous FROM tidemark.run WHERE id = _run)
               AND date_trunc('hour', replaced_at) = date_trunc('hour', stored_at);

    -- If there was no checkpoint and there is to be none, nothing has changed.
    IF replaced_at IS NOT NULL OR _value IS NOT NULL THEN
        INSERT INTO tidemark.checkpoint_history (collection, value, run_id, committed_at, is_routine)
        VALUES (_collection, _value, _run, stored_at, routine IS TRUE);
    END IF;

    IF _value IS NOT NULL THEN
        INSERT INTO tidemark.checkpoint (collection, value, run_id, committed_at, load)
        VALUES (_collection, _value, _run, stored_at, _load);
    END IF;
END $$;

-- Moves a checkpoint on an operator's word, or with NULL resets it. Raises TM001 if the collection is running.
CREATE FUNCTION tidemark.checkpoint_set(_collection text, _value jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require_free(_collection);

    -- A run whose lease has expired must not be taken over later, and carry on from the old value.
    SELECT tidemark.lease_release(_collection);
    SELECT tidemark.run_abandon(_collection, NULL);

    -- Earlier runs lose their plans, which began from the old value. Should one of them have landed unnoticed, the next
    -- run finds a receipt that it does not know, and reads everything.
    SELECT tidemark.run_forget_plan(id)
    FROM tidemark.run
    WHERE collection = _collection AND state <> 'succeeded' AND plan IS NOT NULL;

    -- The target has not changed, so the checkpoint keeps the staging name that the receipt has.
    SELECT tidemark.checkpoint_store(
        _collection, _value, NULL, (SELECT load FROM tidemark.checkpoint WHERE collection = _collection));

    SELECT tidemark.continuous_wake(_collection);
$$;
