-- Runs that wait for others, and positions that the source has forgotten.

-- Whether a run's source has budget, and its _parent, which may be NULL, has ended any run that began about as early.
CREATE FUNCTION tidemark.run_may_plan(_run bigint, _parent text) RETURNS boolean
LANGUAGE sql AS $$
    SELECT tidemark.budget_is_open(source) AND NOT EXISTS (
        SELECT FROM tidemark.run parent JOIN tidemark.lease l ON l.run_id = parent.id
        WHERE l.collection = _parent AND l.expires_at > clock_timestamp() - interval '1 min'
          AND parent.created_at < this.created_at + interval '1 s')
    FROM tidemark.run this WHERE id = _run
$$;

CREATE FUNCTION tidemark.collection_refuse_backfill(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    feed text := (SELECT backfill_of FROM tidemark.collection WHERE name = _collection);
BEGIN
    IF feed IS NOT NULL THEN
        RAISE '"%" is a backfill, which only its feed may run', _collection
            USING ERRCODE = 'TM003', HINT = format('Run it with: tidemark run --full %s', feed);
    END IF;
END $$;

-- Starts, once for each plan, the complete read of _collection that a feed's run waits for. Returns that run
-- as {run, state, error}, or NULL while the collection is busy with another.
CREATE FUNCTION tidemark.run_backfill(_run bigint, _token bigint, _collection text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.lease;
    started bigint;
    backfill tidemark.run;
BEGIN
    PERFORM FROM tidemark.lease WHERE run_id = _run OR collection = _collection ORDER BY collection FOR UPDATE;
    held := tidemark.lease_require(_run, _token);
    SELECT tidemark.run_start(_collection, held.holder, tidemark.lease_left_ms(held),
                              jsonb_build_object('id', 'backfill ' || load, 'full', true, 'allow_shrink', allow_shrink,
                                                 'by_feed', true))
    INTO started FROM tidemark.run WHERE id = _run;
    SELECT * INTO backfill FROM tidemark.run WHERE id = started;
    IF backfill.state IN ('failed', 'cancelled') THEN
        PERFORM tidemark.run_forget_plan(_run); -- so that a retry starts another
    END IF;
    RETURN jsonb_build_object('run', started, 'state', backfill.state, 'error', backfill.error);
EXCEPTION WHEN SQLSTATE 'TM001' THEN
    RETURN NULL;
END $$;

-- Makes a run a complete read, from its next settling on.
CREATE FUNCTION tidemark.run_expire(_run bigint, _token bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    UPDATE tidemark.run SET full_read = true, after_expiry = true WHERE id = _run;
    SELECT tidemark.run_add_notices(_run, '["The position has expired at the source, so all rows were read."]');
$$;
