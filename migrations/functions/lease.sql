-- Leases. Every function that changes a run or a checkpoint first locks the collection's lease row,
-- which puts all such changes in one order. Clients call each function as a single statement, so a
-- client that freezes holds no lock. Whoever waits for several lease rows takes them in order of name.
--
-- SQLSTATEs: TM001 the lease is held; TM002 the caller's lease is lost; TM003 a wrong request.

CREATE FUNCTION tidemark.lease_lock(_collection text) RETURNS tidemark.lease
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.lease;
BEGIN
    SELECT * INTO held FROM tidemark.lease WHERE collection = _collection FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'there is no collection "%"', _collection
            USING ERRCODE = 'TM003', HINT = 'Store it with tidemark apply.';
    END IF;
    RETURN held;
END $$;

-- Locks the lease row of a collection that nobody is running, or is about to take over.
CREATE FUNCTION tidemark.lease_require_free(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.lease := tidemark.lease_lock(_collection);
BEGIN
    IF held.expires_at > clock_timestamp()
       OR held.run_id IS NOT NULL AND EXISTS (SELECT FROM tidemark.coordinator WHERE expires_at > clock_timestamp())
    THEN
        RAISE 'the lease on "%" is held by % for run %', _collection, held.holder, held.run_id
            USING ERRCODE = 'TM001',
                  HINT = format('Wait for that run, or stop it with: tidemark cancel %s', held.run_id);
    END IF;
END $$;

-- The fence: locks the lease row, and refuses any token but the newest. Expiry is not checked,
-- since a late holder does no harm until someone else has taken the lease.
CREATE FUNCTION tidemark.lease_require(_run bigint, _token bigint) RETURNS tidemark.lease
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.lease;
BEGIN
    SELECT * INTO held FROM tidemark.lease WHERE run_id = _run AND token = _token FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'the lease for run % has passed on', _run USING ERRCODE = 'TM002';
    END IF;
    RETURN held;
END $$;

CREATE FUNCTION tidemark.lease_left_ms(_lease tidemark.lease) RETURNS integer
LANGUAGE sql AS $$
    SELECT greatest(extract(epoch FROM _lease.expires_at - clock_timestamp()) * 1000, 1000)::integer
$$;

-- Tokens start from the clock, so that they outrank the receipts in every target even after this
-- database has been restored from an old backup.
CREATE FUNCTION tidemark.lease_next_token(_token bigint) RETURNS bigint
LANGUAGE sql AS $$
    SELECT greatest(_token + 1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint)
$$;

CREATE FUNCTION tidemark.lease_grant(_collection text, _run bigint, _holder text, _ttl_ms integer)
RETURNS bigint
LANGUAGE sql AS $$
    UPDATE tidemark.lease
    SET holder = _holder, run_id = _run, token = tidemark.lease_next_token(token),
        expires_at = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE collection = _collection
    RETURNING token
$$;

-- Gives the holder a new token, with which to fence off the tasks that it sent out itself.
CREATE FUNCTION tidemark.lease_advance(_run bigint, _token bigint) RETURNS bigint
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    UPDATE tidemark.lease SET token = tidemark.lease_next_token(token) WHERE run_id = _run RETURNING token;
$$;

-- Extends all of a holder's leases, and says of each run whether it should be cancelled.
CREATE FUNCTION tidemark.lease_renew(_holder text, _ttl_ms integer)
RETURNS TABLE (run_id bigint, cancel_requested boolean)
LANGUAGE sql AS $$
    SELECT FROM tidemark.lease WHERE holder = _holder ORDER BY collection FOR UPDATE;
    UPDATE tidemark.lease l SET expires_at = clock_timestamp() + _ttl_ms * interval '1 ms'
    FROM tidemark.run r
    WHERE l.holder = _holder AND r.id = l.run_id
    RETURNING r.id, r.cancel_requested
$$;

-- Lets a holder's leases expire now, but for the runs in _driving, so that another need not wait for them.
CREATE FUNCTION tidemark.lease_surrender(_holder text, _driving jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT FROM tidemark.lease WHERE holder = _holder ORDER BY collection FOR UPDATE;
    UPDATE tidemark.lease SET holder = 'the next coordinator', expires_at = clock_timestamp()
    WHERE holder = _holder AND NOT _driving @> to_jsonb(run_id);
$$;

-- Lists a coordinator, for _ttl_ms, as one that takes runs over. Says whether there is another.
CREATE FUNCTION tidemark.coordinator_enlist(_name text, _ttl_ms integer) RETURNS boolean
LANGUAGE sql AS $$
    DELETE FROM tidemark.coordinator
    WHERE name IN (SELECT name FROM tidemark.coordinator
                   WHERE expires_at <= clock_timestamp() AND name <> _name FOR UPDATE SKIP LOCKED)
       OR name = _name AND _ttl_ms = 0;
    INSERT INTO tidemark.coordinator SELECT _name, clock_timestamp() + _ttl_ms * interval '1 ms' WHERE _ttl_ms > 0
    ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at;
    SELECT EXISTS (SELECT FROM tidemark.coordinator WHERE name <> _name AND expires_at > clock_timestamp());
$$;

CREATE FUNCTION tidemark.lease_release(_collection text) RETURNS void
LANGUAGE sql AS $$
    UPDATE tidemark.lease SET holder = NULL, run_id = NULL, expires_at = NULL WHERE collection = _collection
$$;
