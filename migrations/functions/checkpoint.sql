-- Checkpoints. A stateless collection has none.

-- Makes a value current, or with NULL removes the checkpoint. The caller has locked the lease row.
CREATE FUNCTION tidemark.checkpoint_store(_collection text, _value jsonb, _run bigint, _load text)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    DELETE FROM tidemark.checkpoint WHERE collection = _collection;
    IF FOUND OR _value IS NOT NULL THEN
        INSERT INTO tidemark.checkpoint_history (collection, value, run_id, committed_at)
        VALUES (_collection, _value, _run, moment);
    END IF;
    IF _value IS NOT NULL THEN
        INSERT INTO tidemark.checkpoint (collection, value, run_id, committed_at, load)
        VALUES (_collection, _value, _run, moment, _load);
    END IF;
END $$;

-- An operator's move, or with NULL a reset. Earlier runs lose their plans, which began from the
-- old value. Should one of them have landed unnoticed, the next run finds a receipt that it does
-- not know, and reads in full.
CREATE FUNCTION tidemark.checkpoint_set(_collection text, _value jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require_free(_collection);
    SELECT tidemark.lease_release(_collection);
    SELECT tidemark.run_abandon(_collection, NULL);
    SELECT tidemark.run_forget_plan(id) FROM tidemark.run
    WHERE collection = _collection AND state <> 'succeeded' AND plan IS NOT NULL;
    SELECT tidemark.checkpoint_store(
        _collection, _value, NULL, (SELECT load FROM tidemark.checkpoint WHERE collection = _collection));
$$;
