-- Alerts, which tell a collection's webhook that it has failed, has gone stale, or has recovered. The alert
-- 'succeeded' goes to its `on_success` instead.
--
-- An alert is a row of tidemark.alert. It is stored in the transaction that causes it, so a crash cannot lose it. A
-- coordinator claims it with alert_claim(), posts it, and reports the outcome with alert_finish().
--
-- When a connection is down, every collection that uses it fails. Those that have the same webhook share a row of
-- tidemark.outage. For example, with `orders` and `refunds` on the connection `shop`:
--
--   orders fails       an outage of shop begins, and the webhook gets 'failed'
--   refunds fails      it joins the outage, with no alert
--   refunds succeeds   shop works again, so the outage ends, and the webhook gets 'recovered'
--   orders succeeds    no alert. Had it failed again, that would have been a new trouble, with an alert of its own

-- Stores what alerts are to say of a run that is about to fail, in place of an error that may quote rows' values.
-- With a NULL _summary, alerts give the error itself. The caller has locked the lease row.
CREATE FUNCTION tidemark.alert_set_summary(_run bigint, _summary text) RETURNS void
LANGUAGE sql AS $$
    -- A run that was retried may have a summary from its earlier failure.
    DELETE FROM tidemark.error_summary WHERE run_id = _run;

    INSERT INTO tidemark.error_summary SELECT _run, _summary WHERE _summary IS NOT NULL;
$$;

-- Returns the error of a collection's last failed run, as a webhook may see it: the summary if the run has one, and
-- otherwise the error itself. Verifications are not counted.
CREATE FUNCTION tidemark.alert_describe_failure(_collection text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(s.summary || '. For the full error, which may quote rows, run: tidemark status', r.error)
    FROM tidemark.run r
    LEFT JOIN tidemark.error_summary s ON s.run_id = r.id
    WHERE r.collection = _collection AND r.state = 'failed' AND r.verification IS NULL
    ORDER BY r.id DESC
    LIMIT 1
$$;

-- Stores the connection that a run which is about to fail could not use. _connection is NULL if its error is about
-- something else. The caller has locked the lease row.
CREATE FUNCTION tidemark.alert_blame_connection(_run bigint, _connection text) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM tidemark.failed_connection WHERE run_id = _run;

    INSERT INTO tidemark.failed_connection SELECT _run, name FROM tidemark.connection WHERE name = _connection;
$$;

-- Stores an alert with the _status of a collection. _connection is that of its outage, or NULL.
CREATE FUNCTION tidemark.alert_raise(_status tidemark.status, _event text, _connection text) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO tidemark.alert (collection, event, detail)
    VALUES (_status.collection, _event,
            jsonb_build_object('run', _status.run_id,
                               'error', CASE WHEN _status.last_error IS NOT NULL AND _event <> 'recovered'
                                             THEN tidemark.alert_describe_failure(_status.collection) END,
                               'complete_to', _status.complete_to)
            || jsonb_strip_nulls(jsonb_build_object(
                   'connection', _connection,
                   'warning', (SELECT warning FROM tidemark.replication_slot_status
                               WHERE collection = _status.collection AND trouble = _event LIMIT 1))))
$$;

-- Takes a collection that no longer fails out of its outage. Its connection works, so that ends the outage. Returns
-- whether the webhook has been told of a recovery, now or before.
CREATE FUNCTION tidemark.outage_end(_member tidemark.collection) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    found_outage tidemark.outage;
BEGIN
    SELECT * INTO found_outage FROM tidemark.outage
    WHERE (webhook_id, connection) = (_member.webhook_id, _member.outage);
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    IF found_outage.ended_at IS NULL THEN
        UPDATE tidemark.outage SET ended_at = clock_timestamp()
        WHERE (webhook_id, connection) = (_member.webhook_id, _member.outage);

        -- The recovery names the same collection as the failure did, so that a receiver can pair the two.
        PERFORM tidemark.alert_raise(s, 'recovered', _member.outage)
        FROM tidemark.status s WHERE s.collection = found_outage.collection;
    END IF;
    RETURN true;
END $$;

-- Puts a collection in the outage of _connection, which its run that began at _began_at could not use. Returns true if
-- the webhook knows of that outage already, and false if this begins it.
CREATE FUNCTION tidemark.outage_join(_member tidemark.collection, _connection text, _began_at timestamptz)
RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    -- A run that began before an outage ended may fail after that. An outage that all its collections have left for
    -- other troubles is over.
    PERFORM FROM tidemark.outage
    WHERE (webhook_id, connection) = (_member.webhook_id, _connection)
      AND (ended_at > _began_at
           OR (ended_at IS NULL
               AND EXISTS (SELECT FROM tidemark.collection c
                           WHERE (c.webhook_id, c.outage) = (_member.webhook_id, _connection))));
    IF FOUND THEN
        RETURN true;
    END IF;

    INSERT INTO tidemark.outage VALUES (_member.webhook_id, _connection, _member.name)
    ON CONFLICT (webhook_id, connection) DO UPDATE SET collection = excluded.collection, ended_at = NULL;
    RETURN false;
END $$;

-- Whether a collection's outage has not ended, began with that collection, and has no other.
CREATE FUNCTION tidemark.outage_is_only_of(_member tidemark.collection) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM tidemark.outage
                   WHERE (connection, collection) = (_member.outage, _member.name) AND ended_at IS NULL)
       AND NOT EXISTS (SELECT FROM tidemark.collection
                       WHERE (webhook_id, outage) = (_member.webhook_id, _member.outage) AND name <> _member.name)
$$;

-- Compares a collection's present troubles, which are 'failed', 'stale' and those of its replication slots, with those
-- that its webhook was last told of. Stores an alert for each trouble that is new, or the alert 'recovered' when the
-- last one has ended, unless an outage stands for them. Does nothing for a collection that has no webhook. The caller
-- has locked the lease row.
CREATE FUNCTION tidemark.alert_review(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    member tidemark.collection;
    current_status tidemark.status;
    troubles text[];
    slot_troubles text[];
    told text[];           -- the troubles that need no alert
    down text;             -- the connection that the collection fails on, or NULL
    began_at timestamptz;  -- of the run that failed
BEGIN
    SELECT * INTO member FROM tidemark.collection WHERE name = _collection AND has_webhook;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    SELECT * INTO current_status FROM tidemark.status WHERE collection = _collection;
    troubles := array_remove(ARRAY[CASE WHEN current_status.last_error IS NOT NULL THEN 'failed' END,
                                   CASE WHEN current_status.stale THEN 'stale' END], NULL);
    slot_troubles := ARRAY(SELECT DISTINCT trouble FROM tidemark.replication_slot_status
                           WHERE collection = _collection AND trouble IS NOT NULL ORDER BY 1);
    told := member.announced;

    -- A collection whose own failure has been announced joins no outage, since its recovery must be announced too.
    IF 'failed' = ANY (troubles) AND member.webhook_id IS NOT NULL AND (member.outage IS NOT NULL OR told = '{}') THEN
        SELECT f.connection, r.created_at INTO down, began_at
        FROM tidemark.run r
        LEFT JOIN tidemark.failed_connection f ON f.run_id = r.id
        WHERE r.collection = _collection AND r.state = 'failed' AND r.verification IS NULL
        ORDER BY r.id DESC
        LIMIT 1;
    END IF;

    IF down IS NOT NULL THEN
        PERFORM tidemark.outcomes_lock();
        IF NOT tidemark.outage_join(member, down, began_at) THEN
            told := '{}';
        ELSIF EXISTS (SELECT FROM tidemark.outage WHERE (connection, collection) = (down, _collection)) THEN
            -- Of an outage's collections, only the first tells of going stale.
            told := told || '{failed}';
        ELSE
            told := troubles;
        END IF;
    ELSIF member.outage IS NOT NULL THEN
        PERFORM tidemark.outcomes_lock();
        IF 'failed' = ANY (troubles) THEN
            -- It now fails for a reason of its own. If nobody else is in the outage, the webhook knows enough.
            told := CASE WHEN tidemark.outage_is_only_of(member) THEN told ELSE '{}' END;
        ELSIF tidemark.outage_end(member) THEN
            told := '{}';
        END IF;
    END IF;

    -- No outage stands for a slot's trouble, since each slot fills the disk by itself.
    troubles := troubles || slot_troubles;
    told := told || ARRAY(SELECT unnest(slot_troubles) INTERSECT SELECT unnest(member.announced));

    UPDATE tidemark.collection SET announced = troubles, outage = down
    WHERE name = _collection AND (announced, outage) IS DISTINCT FROM (troubles, down);

    PERFORM tidemark.alert_raise(current_status, event, down) FROM unnest(troubles) AS event WHERE event <> ALL (told);
    PERFORM tidemark.alert_raise(current_status, 'recovered', NULL) WHERE troubles = '{}' AND told <> '{}';
END $$;

-- Stores the alert 'succeeded' for a run that has just landed, if the collection's `on_success` wants it. Unless the
-- run _is_last, another goes on from it, and that one tells of the changes of both.
--
-- Continuous runs are announced only if they have changed rows, and at most once a minute.
CREATE FUNCTION tidemark.alert_note_success(_run bigint, _is_last boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    landed tidemark.run := (SELECT r FROM tidemark.run r WHERE id = _run);
    rule text;
    has_changes boolean;
    due_at timestamptz; -- of the alert that the new one replaces, and then of the new one
BEGIN
    SELECT announces, has_untold_rows OR landed.rows_written + landed.rows_deleted > 0 INTO rule, has_changes
    FROM tidemark.collection
    WHERE name = landed.collection AND announces IS NOT NULL;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    UPDATE tidemark.collection SET has_untold_rows = has_changes AND NOT _is_last WHERE name = landed.collection;
    IF NOT _is_last OR ((rule = 'changes' OR landed.is_continuous) AND NOT has_changes) THEN
        RETURN;
    END IF;

    -- The new alert stands for any that are still waiting, so that a receiver which was down starts its job only once.
    WITH replaced AS (
        DELETE FROM tidemark.alert
        WHERE id IN (SELECT id FROM tidemark.alert
                     WHERE collection = landed.collection AND event = 'succeeded'
                       AND (attempts = 0 OR error IS NOT NULL)
                     FOR UPDATE SKIP LOCKED)
        RETURNING not_before
    )
    SELECT min(not_before) INTO due_at FROM replaced;

    IF NOT landed.is_continuous THEN
        due_at := '-infinity';
    ELSIF due_at IS NULL THEN
        UPDATE tidemark.collection
        SET announced_at = greatest(clock_timestamp(), announced_at + interval '1 min')
        WHERE name = landed.collection
        RETURNING announced_at INTO due_at;
    END IF;

    INSERT INTO tidemark.alert (collection, event, not_before, detail)
    VALUES (landed.collection, 'succeeded', due_at,
            jsonb_build_object('run', _run, 'rows_written', landed.rows_written, 'rows_deleted', landed.rows_deleted));
END $$;

-- Returns up to _limit alerts that are due to be posted, each as {attempt, collection, body}. No other coordinator gets
-- them for _ttl_ms. Coordinators call this at intervals, so it first does two chores that nothing else would prompt.
CREATE FUNCTION tidemark.alert_claim(_limit integer, _ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
BEGIN
    -- A collection goes stale by the mere passing of time, so no transaction has stored an alert for that.
    PERFORM tidemark.alert_review(collection)
    FROM (
        SELECT l.collection
        FROM tidemark.lease l
        JOIN tidemark.collection c ON c.name = l.collection
        WHERE c.has_webhook
          AND (c.stale_after IS NOT NULL OR 'stale' = ANY (c.announced))
          AND (SELECT stale FROM tidemark.status WHERE collection = c.name) <> ('stale' = ANY (c.announced))
        FOR UPDATE OF l SKIP LOCKED
    ) AS staleness_changed;

    -- An alert is dropped if its webhook has been removed, or has been refusing it for a day.
    DELETE FROM tidemark.alert
    WHERE id IN (
        SELECT id
        FROM tidemark.alert a
        JOIN tidemark.collection c ON c.name = a.collection
        WHERE CASE WHEN a.event = 'succeeded' THEN c.announces IS NULL ELSE NOT c.has_webhook END
           OR (a.error IS NOT NULL AND a.raised_at < now() - interval '1 day')
        FOR UPDATE OF a SKIP LOCKED);

    -- Only the oldest alert for each address of a collection is claimed, so that each gets its alerts in order.
    RETURN QUERY
    UPDATE tidemark.alert
    SET attempts = attempts + 1,
        not_before = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE id = ANY (ARRAY(
        SELECT id
        FROM tidemark.alert
        WHERE not_before <= clock_timestamp()
          AND id IN (SELECT min(id) FROM tidemark.alert GROUP BY collection, event = 'succeeded')
        ORDER BY id
        LIMIT _limit
        FOR UPDATE SKIP LOCKED))
    RETURNING jsonb_build_object(
        'attempt', attempts,
        'collection', tidemark.collection_describe(collection),
        'body', detail || jsonb_build_object('id', id, 'event', event, 'collection', collection, 'at', raised_at));
END $$;

-- Records the outcome of posting an alert. With a NULL _error the webhook has accepted it, and it is removed. Otherwise
-- it is due again after _delay_ms.
CREATE FUNCTION tidemark.alert_finish(_id bigint, _error text, _delay_ms integer) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM tidemark.alert WHERE id = _id AND _error IS NULL;

    -- This finds no row if the alert has just been removed.
    UPDATE tidemark.alert
    SET error = _error,
        not_before = clock_timestamp() + _delay_ms * interval '1 ms'
    WHERE id = _id;
$$;
