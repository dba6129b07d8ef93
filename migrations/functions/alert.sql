-- Alerts for webhooks. Each is stored in the transaction that causes it, and removed once it is accepted.

-- Stores what alerts are to say of a run that is about to fail, in place of an error that may quote rows' values.
-- With a NULL _summary they give the error itself. The caller has locked the lease row.
CREATE FUNCTION tidemark.alert_set_summary(_run bigint, _summary text) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM tidemark.error_summary WHERE run_id = _run;
    INSERT INTO tidemark.error_summary SELECT _run, _summary WHERE _summary IS NOT NULL;
$$;

-- The error of a collection's last failed run, as a webhook may see it.
CREATE FUNCTION tidemark.alert_describe_failure(_collection text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(s.summary || '. For the full error, which may quote rows, run: tidemark status', r.error)
    FROM tidemark.run r LEFT JOIN tidemark.error_summary s ON s.run_id = r.id
    WHERE r.collection = _collection AND r.state = 'failed' AND r.verification IS NULL
    ORDER BY r.id DESC LIMIT 1
$$;

-- Raises an alert for each trouble that is new, or for the end of them all. The caller has locked the lease row.
CREATE FUNCTION tidemark.alert_review(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    told text[];
    present tidemark.status;
    troubles text[];
    failure text;
BEGIN
    SELECT announced INTO told FROM tidemark.collection WHERE name = _collection AND has_webhook;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    SELECT * INTO present FROM tidemark.status WHERE collection = _collection;
    troubles := array_remove(ARRAY[CASE WHEN present.last_error IS NOT NULL THEN 'failed' END,
                                   CASE WHEN present.stale THEN 'stale' END], NULL);
    IF troubles <> told THEN
        UPDATE tidemark.collection SET announced = troubles WHERE name = _collection;
        IF present.last_error IS NOT NULL THEN
            failure := tidemark.alert_describe_failure(_collection);
        END IF;
        INSERT INTO tidemark.alert (collection, event, detail)
        SELECT _collection, event, jsonb_build_object('run', present.run_id, 'error', failure,
                                                      'complete_to', present.complete_to)
        FROM unnest(coalesce(nullif(troubles, '{}'), '{recovered}')) event WHERE event <> ALL (told);
    END IF;
END $$;

-- Looks for staleness, which no transaction causes. Then lends the caller, for _ttl_ms, the oldest alert
-- of each collection, as {attempt, collection, body}. One that has been refused for a day is dropped.
CREATE FUNCTION tidemark.alert_claim(_limit integer, _ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE sql AS $$
    SELECT tidemark.alert_review(collection) FROM (
        SELECT l.collection FROM tidemark.lease l JOIN tidemark.collection c ON c.name = l.collection
        WHERE c.has_webhook AND (c.stale_after IS NOT NULL OR 'stale' = ANY (c.announced))
          AND (SELECT stale FROM tidemark.status WHERE collection = c.name) <> ('stale' = ANY (c.announced))
        FOR UPDATE OF l SKIP LOCKED) changed;
    DELETE FROM tidemark.alert WHERE id IN (
        SELECT id FROM tidemark.alert a JOIN tidemark.collection c ON c.name = a.collection
        WHERE NOT c.has_webhook OR a.error IS NOT NULL AND a.raised_at < now() - interval '1 day'
        FOR UPDATE OF a SKIP LOCKED);
    UPDATE tidemark.alert SET attempts = attempts + 1, not_before = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE id = ANY (ARRAY(
        SELECT id FROM tidemark.alert
        WHERE not_before <= clock_timestamp() AND id IN (SELECT min(id) FROM tidemark.alert GROUP BY collection)
        ORDER BY id LIMIT _limit FOR UPDATE SKIP LOCKED))
    RETURNING jsonb_build_object(
        'attempt', attempts, 'collection', tidemark.collection_describe(collection),
        'body', detail || jsonb_build_object('id', id, 'event', event, 'collection', collection, 'at', raised_at));
$$;

-- Removes an alert that was accepted, or with _error has it tried again after _delay_ms.
CREATE FUNCTION tidemark.alert_finish(_id bigint, _error text, _delay_ms integer) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM tidemark.alert WHERE id = _id AND _error IS NULL;
    UPDATE tidemark.alert SET error = _error, not_before = clock_timestamp() + _delay_ms * interval '1 ms'
    WHERE id = _id;
$$;
