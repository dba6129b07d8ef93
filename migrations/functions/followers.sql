-- Runs that follow from others: those of a collection's `then`, and of its `tables`.

-- Makes _entries the members of a run's collection. One whose name the file has given to another is left out.
CREATE FUNCTION tidemark.family_store(_run bigint, _token bigint, _entries jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    head text := (SELECT first_name FROM tidemark.collection c JOIN tidemark.run r ON r.collection = c.name
                  WHERE r.id = _run);
BEGIN
    PERFORM FROM tidemark.lease l JOIN tidemark.collection c ON c.name = l.collection
    WHERE head IN (c.first_name, c.family) ORDER BY l.collection FOR UPDATE OF l;
    PERFORM tidemark.lease_require(_run, _token);
    PERFORM tidemark.collection_remove(name) FROM tidemark.collection
    WHERE family = head AND first_name NOT IN (SELECT e->>'first_name' FROM jsonb_array_elements(_entries) e);
    PERFORM tidemark.collection_store(
        e || jsonb_build_object('family', head, 'renamed_from', nullif(stored.name, e->>'name')), true)
    FROM jsonb_array_elements(_entries) e LEFT JOIN tidemark.collection stored ON stored.first_name = e->>'first_name'
    WHERE stored.name IS NULL OR stored.family = head;
END $$;

-- For a run that has just succeeded.
CREATE FUNCTION tidemark.summons_issue(_run tidemark.run) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO tidemark.summons
    SELECT follower.name, _run.id, (SELECT holder FROM tidemark.lease WHERE collection = _run.collection),
           is_member AND _run.full_read, is_member AND _run.allow_shrink
    FROM tidemark.collection own
    JOIN tidemark.collection follower ON follower.name = ANY (own.followers) OR follower.family = own.first_name,
    LATERAL (SELECT follower.family IS NOT DISTINCT FROM own.first_name) m (is_member)
    WHERE own.name = _run.collection AND follower.paused_for IS NULL
    ON CONFLICT DO NOTHING
$$;

-- A run that has just started stands for every summons of its collection.
CREATE FUNCTION tidemark.summons_answer(_run bigint) RETURNS void
LANGUAGE sql AS $$
    WITH answered AS (
        DELETE FROM tidemark.summons s USING tidemark.run r
        WHERE r.id = _run AND r.range IS NULL AND s.collection = r.collection RETURNING s.*
    ), told AS (
        UPDATE tidemark.run SET next_runs = next_runs || _run WHERE id IN (SELECT run_id FROM answered)
    )
    UPDATE tidemark.run r
    SET full_read = r.full_read OR asked.full_read, allow_shrink = r.allow_shrink OR asked.allow_shrink
    FROM (SELECT bool_or(full_read) AS full_read, bool_or(allow_shrink) AS allow_shrink FROM answered) asked
    WHERE id = _run AND asked.full_read IS NOT NULL
$$;

-- Starts the runs that _holder's own have summoned, or with _any those that anyone's have.
CREATE FUNCTION tidemark.summons_fire(_holder text, _ttl_ms integer, _any boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    summoned text;
BEGIN
    FOR summoned IN
        SELECT collection FROM tidemark.lease
        WHERE collection IN (SELECT collection FROM tidemark.summons WHERE _any OR holder = _holder)
          AND (run_id IS NULL OR NOT _any AND expires_at <= clock_timestamp())
        ORDER BY collection FOR UPDATE SKIP LOCKED
    LOOP
        BEGIN
            PERFORM tidemark.run_start(summoned, _holder, _ttl_ms, '{}');
        EXCEPTION WHEN SQLSTATE 'TM001' THEN
            NULL; -- another coordinator is about to take its run over
        END;
    END LOOP;
END $$;
