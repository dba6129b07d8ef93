-- Subscriptions, which are webhooks that a connector sets up at a source, so that the source tells us of new data.
--
-- A collection that has an arrival_url wants one. A subscription is made, is renewed from time to time, and is undone
-- when its collection is removed or its settings change. Its row has:
--
--   digest      the digests of the collection's and the source's settings. It is wanted while they are still the same
--   sealed_id   NULL until it has been made. Then it has those settings and the connector's own note, so that it can be
--               undone even after the collection has gone

-- Returns the subscriptions that need something done, each as {collection, verb}. No other coordinator gets them for
-- _ttl_ms. The verb is 'subscribe', 'renew' or 'unsubscribe'. The first comes with `brief`, from collection_brief(),
-- and the other two with what subscription_store() stored, as {label, sealed}.
CREATE FUNCTION tidemark.subscription_claim(_ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
BEGIN
    -- Each collection that wants a subscription gets a row. If it has an outdated one, that must first be undone.
    INSERT INTO tidemark.subscription (collection, digest)
    SELECT c.name, c.digest || source_connection.digest
    FROM tidemark.collection c
    JOIN tidemark.connection source_connection ON source_connection.name = c.source
    WHERE subscribes AND c.name NOT IN (SELECT collection FROM tidemark.subscription)
    ON CONFLICT DO NOTHING;

    RETURN QUERY
    WITH wanted AS (
        SELECT c.name, c.digest || source_connection.digest AS digest
        FROM tidemark.collection c
        JOIN tidemark.connection source_connection ON source_connection.name = c.source
        WHERE subscribes
    ), never_made AS (
        -- A subscription that is no longer wanted, and was never made, has nothing to undo.
        DELETE FROM tidemark.subscription
        WHERE sealed_id IS NULL AND claimed_until < now() AND (collection, digest) NOT IN (TABLE wanted)
    )
    UPDATE tidemark.subscription
    SET claimed_until = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE claimed_until < now()
      -- A wanted subscription is due at renew_at, which for a new one is at once. Any other is due if it was made.
      AND CASE WHEN (collection, digest) IN (TABLE wanted) THEN renew_at <= now() ELSE sealed_id IS NOT NULL END
    RETURNING jsonb_build_object(
            'collection', collection,
            'verb', CASE WHEN sealed_id IS NULL THEN 'subscribe'
                         WHEN (collection, digest) IN (TABLE wanted) THEN 'renew'
                         ELSE 'unsubscribe' END)
        || coalesce(tidemark.sealed_describe(sealed_id),
                    jsonb_build_object('brief', tidemark.collection_brief(collection)));
END $$;

-- Records that a subscription has been made or renewed. _entry is {label, sealed}, and the next renewal is due after
-- _renew_ms. With a NULL _entry, forgets the subscription instead.
CREATE FUNCTION tidemark.subscription_store(_collection text, _entry jsonb, _renew_ms bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    old_sealed_id bigint := (SELECT sealed_id FROM tidemark.subscription WHERE collection = _collection FOR UPDATE);
BEGIN
    DELETE FROM tidemark.subscription WHERE collection = _collection AND _entry IS NULL;

    -- This finds no row if the subscription has just been forgotten.
    UPDATE tidemark.subscription
    SET sealed_id = tidemark.sealed_store(_entry),
        renew_at = clock_timestamp() + _renew_ms * interval '1 ms',
        claimed_until = DEFAULT,
        failures = 0
    WHERE collection = _collection;
    PERFORM tidemark.sealed_discard(ARRAY[old_sealed_id]);

    -- The source will not tell of data that arrived before the subscription was made, so the collection runs once now.
    PERFORM tidemark.arrival_announce(_collection, 0) WHERE old_sealed_id IS NULL;
END $$;

-- Records that making, renewing or undoing a subscription has failed. It is tried again after a minute. After ten
-- failures in a row it is forgotten, and subscription_claim() then makes it anew if it is still wanted.
CREATE FUNCTION tidemark.subscription_fail(_collection text) RETURNS void
LANGUAGE sql AS $$
    UPDATE tidemark.subscription
    SET failures = failures + 1,
        claimed_until = clock_timestamp() + interval '1 min'
    WHERE collection = _collection;

    SELECT tidemark.subscription_store(collection, NULL, 0)
    FROM tidemark.subscription
    WHERE collection = _collection AND failures >= 10;
$$;
