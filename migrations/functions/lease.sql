-- Leases, which see to it that a collection has only one run at a time, and that run only one coordinator.
--
-- Each collection has one row of tidemark.lease. While the collection runs, the row names the run, its holder (a
-- coordinator), when the lease expires unless it is renewed, and a fencing token. The token grows each time that the
-- lease is granted. A coordinator passes its token with every change to the run, so one that froze and has been
-- replaced can change nothing.
--
-- Three rules hold for all the functions of this schema:
--
--   - Every function that changes a run or a checkpoint first locks the collection's lease row, which puts all such
--     changes in one order.
--   - Clients call each function as a single statement, so a client that freezes holds no lock.
--   - Whoever waits for several lease rows takes them in order of name, which rules out a deadlock.
--
-- Those that every run calls, or that coordinators poll, are in PL/pgSQL, which keeps its plans between calls. Before
-- PostgreSQL 18, a function in plain SQL is planned anew each time, and that costs more than running it.
--
-- The functions raise these SQLSTATEs, which common/db/db_error.c turns into classes:
--
--   TM001   the lease is held by someone else
--   TM002   the caller has lost its lease
--   TM003   the request is wrong

-- Locks a collection's lease row, whether or not the lease is held, and returns it. Raises TM003 if there is no such
-- collection.
CREATE FUNCTION tidemark.lease_lock(_collection text) RETURNS tidemark.lease
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease;
BEGIN
    SELECT * INTO lease_row FROM tidemark.lease WHERE collection = _collection FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'there is no collection "%"', _collection
            USING ERRCODE = 'TM003', HINT = 'Store it with tidemark apply.';
    END IF;
    RETURN lease_row;
END $$;

-- Locks a collection's lease row, and raises TM001 unless the lease is free. If a continuous run has it, the error's
-- field TABLE names the collection, so that the coordinator can have it yield; see continuous.sql.
CREATE FUNCTION tidemark.lease_require_free(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_lock(_collection);
BEGIN
    -- A lease that has expired counts as free only if no coordinator is listed that would take its run over.
    IF lease_row.expires_at > clock_timestamp()
       OR (lease_row.run_id IS NOT NULL
           AND EXISTS (SELECT FROM tidemark.coordinator WHERE expires_at > clock_timestamp()))
    THEN
        IF (SELECT is_continuous FROM tidemark.run WHERE id = lease_row.run_id) THEN
            RAISE 'the lease on "%" is held by % for the continuous run %',
                  _collection, lease_row.holder, lease_row.run_id
                USING ERRCODE = 'TM001', TABLE = _collection,
                      HINT = format('Keep further runs from starting with: tidemark pause %s', _collection);
        END IF;
        RAISE 'the lease on "%" is held by % for run %', _collection, lease_row.holder, lease_row.run_id
            USING ERRCODE = 'TM001',
                  HINT = format('Wait for that run, or stop it with: tidemark cancel %s', lease_row.run_id);
    END IF;
END $$;

-- Locks the lease row of a run, and returns it. Raises TM002 unless the run has the lease and _token is the newest.
-- This is the fence that every change to a run passes. Expiry is not checked, since a late holder does no harm until
-- someone else has taken the lease.
CREATE FUNCTION tidemark.lease_require(_run bigint, _token bigint) RETURNS tidemark.lease
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease;
BEGIN
    SELECT * INTO lease_row FROM tidemark.lease WHERE run_id = _run AND token = _token FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'the lease for run % has passed on', _run USING ERRCODE = 'TM002';
    END IF;
    RETURN lease_row;
END $$;

-- Returns how many milliseconds a lease has left, but at least a second. A run that starts another gives it that long.
CREATE FUNCTION tidemark.lease_left_ms(_lease tidemark.lease) RETURNS integer
LANGUAGE sql AS $$
    SELECT greatest(extract(epoch FROM _lease.expires_at - clock_timestamp()) * 1000, 1000)::integer
$$;

-- Returns a token that is greater than _token, and no less than the Unix time in milliseconds. Tokens follow the clock
-- so that they outrank the receipts in every target, even after this database has been restored from an old backup.
CREATE FUNCTION tidemark.lease_next_token(_token bigint) RETURNS bigint
LANGUAGE sql AS $$
    SELECT greatest(_token + 1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint)
$$;

-- Gives a collection's lease to _holder for _run, for _ttl_ms, and returns the new token. The caller has locked the
-- lease row, and has checked that the lease may be taken.
CREATE FUNCTION tidemark.lease_grant(_collection text, _run bigint, _holder text, _ttl_ms integer)
RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    new_token bigint;
BEGIN
    UPDATE tidemark.lease
    SET holder = _holder,
        run_id = _run,
        token = tidemark.lease_next_token(token),
        expires_at = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE collection = _collection
    RETURNING token INTO new_token;
    RETURN new_token;
END $$;

-- Gives the holder a new token, and returns it. With that it can fence off the tasks that it has sent out itself.
CREATE FUNCTION tidemark.lease_advance(_run bigint, _token bigint) RETURNS bigint
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    UPDATE tidemark.lease SET token = tidemark.lease_next_token(token) WHERE run_id = _run RETURNING token;
$$;

-- Extends all of a holder's leases to _ttl_ms from now. Returns their runs, and whether each is to be cancelled.
CREATE FUNCTION tidemark.lease_renew(_holder text, _ttl_ms integer)
RETURNS TABLE (run_id bigint, cancel_requested boolean)
LANGUAGE sql AS $$
    -- The UPDATE alone would lock the rows in no particular order, and could deadlock.
    SELECT FROM tidemark.lease WHERE holder = _holder ORDER BY collection FOR UPDATE;

    UPDATE tidemark.lease l
    SET expires_at = clock_timestamp() + _ttl_ms * interval '1 ms'
    FROM tidemark.run r
    WHERE l.holder = _holder AND r.id = l.run_id
    RETURNING r.id, r.cancel_requested
$$;

-- Lets a holder's leases expire now, so that another coordinator can take their runs over without waiting. The holder
-- keeps the leases of the runs whose ids are in the array _driving.
CREATE FUNCTION tidemark.lease_surrender(_holder text, _driving jsonb) RETURNS void
LANGUAGE sql AS $$
    -- The UPDATE alone would lock the rows in no particular order, and could deadlock.
    SELECT FROM tidemark.lease WHERE holder = _holder ORDER BY collection FOR UPDATE;

    -- The holder's name is replaced, or its next lease_renew() would extend these leases again.
    UPDATE tidemark.lease
    SET holder = 'the next coordinator',
        expires_at = clock_timestamp()
    WHERE holder = _holder AND NOT _driving @> to_jsonb(run_id);
$$;

-- Lists a coordinator, for _ttl_ms, as one that takes over the runs whose leases expire. With a _ttl_ms of 0, takes it
-- off that list. Returns whether any other coordinator is listed.
CREATE FUNCTION tidemark.coordinator_enlist(_name text, _ttl_ms integer) RETURNS boolean
LANGUAGE sql AS $$
    -- Coordinators whose time has run out are removed on the way.
    DELETE FROM tidemark.coordinator
    WHERE name IN (SELECT name FROM tidemark.coordinator
                   WHERE expires_at <= clock_timestamp() AND name <> _name
                   FOR UPDATE SKIP LOCKED)
       OR (name = _name AND _ttl_ms = 0);

    INSERT INTO tidemark.coordinator
    SELECT _name, clock_timestamp() + _ttl_ms * interval '1 ms' WHERE _ttl_ms > 0
    ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at;

    SELECT EXISTS (SELECT FROM tidemark.coordinator WHERE name <> _name AND expires_at > clock_timestamp());
$$;

-- Makes a collection's lease free. Its token stays, so that the next one is greater. The caller has locked the row.
CREATE FUNCTION tidemark.lease_release(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.lease SET holder = NULL, run_id = NULL, expires_at = NULL WHERE collection = _collection;
END $$;
