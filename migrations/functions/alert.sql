-- Alerts, which tell a collection's webhook that it has failed, has gone stale, or has recovered.
--
-- An alert is a row of tidemark.alert. It is stored in the transaction that causes it, so a crash cannot lose it. A
-- coordinator claims it with alert_claim(), posts it, and reports the outcome with alert_finish().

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

-- Compares a collection's present troubles, which are 'failed' and 'stale', with those that its webhook was last told
-- of. Stores an alert for each trouble that is new, or the alert 'recovered' when the last one has ended. Does nothing
-- for a collection that has no webhook. The caller has locked the lease row.
CREATE FUNCTION tidemark.alert_review(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    old_troubles text[];
    current_status tidemark.status;
    troubles text[];
    failure text;
BEGIN
    SELECT announced INTO old_troubles FROM tidemark.collection WHERE name = _collection AND has_webhook;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    SELECT * INTO current_status FROM tidemark.status WHERE collection = _collection;
    troubles := array_remove(ARRAY[CASE WHEN current_status.last_error IS NOT NULL THEN 'failed' END,
                                   CASE WHEN current_status.stale THEN 'stale' END], NULL);

    IF troubles <> old_troubles THEN
        UPDATE tidemark.collection SET announced = troubles WHERE name = _collection;

        IF current_status.last_error IS NOT NULL THEN
            failure := tidemark.alert_describe_failure(_collection);
        END IF;

        -- An empty list of troubles becomes the one event 'recovered'.
        INSERT INTO tidemark.alert (collection, event, detail)
        SELECT _collection, event,
               jsonb_build_object('run', current_status.run_id,
                                  'error', failure,
                                  'complete_to', current_status.complete_to)
        FROM unnest(coalesce(nullif(troubles, '{}'), '{recovered}')) AS event
        WHERE event <> ALL (old_troubles);
    END IF;
END $$;

-- Returns up to _limit alerts that are due to be posted, each as {attempt, collection, body}. No other coordinator gets
-- them for _ttl_ms. Coordinators call this at intervals, so it first does two chores that nothing else would prompt.
CREATE FUNCTION tidemark.alert_claim(_limit integer, _ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE sql AS $$
    -- A collection goes stale by the mere passing of time, so no transaction has stored an alert for that.
    SELECT tidemark.alert_review(collection)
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
        WHERE NOT c.has_webhook OR (a.error IS NOT NULL AND a.raised_at < now() - interval '1 day')
        FOR UPDATE OF a SKIP LOCKED);

    -- Only the oldest alert of each collection is claimed, so that a webhook gets its alerts in order.
    UPDATE tidemark.alert
    SET attempts = attempts + 1,
        not_before = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE id = ANY (ARRAY(
        SELECT id
        FROM tidemark.alert
        WHERE not_before <= clock_timestamp()
          AND id IN (SELECT min(id) FROM tidemark.alert GROUP BY collection)
        ORDER BY id
        LIMIT _limit
        FOR UPDATE SKIP LOCKED))
    RETURNING jsonb_build_object(
        'attempt', attempts,
        'collection', tidemark.collection_describe(collection),
        'body', detail || jsonb_build_object('id', id, 'event', event, 'collection', collection, 'at', raised_at));
$$;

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
