-- Subscriptions: made for a collection with an arrival_url, renewed, and undone when its settings change or it goes.

-- Lends the caller, for _ttl_ms, those that need something done. Each is {collection, verb}, with the collection's
-- `brief` for a new one, and otherwise what was stored as {label, sealed}.
CREATE FUNCTION tidemark.subscription_claim(_ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE sql AS $$
    INSERT INTO tidemark.subscription (collection, digest)
    SELECT c.name, c.digest || link.digest FROM tidemark.collection c JOIN tidemark.connection link ON link.name = c.source
    WHERE subscribes AND c.name NOT IN (SELECT collection FROM tidemark.subscription)
    ON CONFLICT DO NOTHING;

    WITH wanted AS (
        SELECT c.name, c.digest || link.digest AS digest
        FROM tidemark.collection c JOIN tidemark.connection link ON link.name = c.source WHERE subscribes
    ), never_made AS (
        DELETE FROM tidemark.subscription
        WHERE sealed_id IS NULL AND claimed_until < now() AND (collection, digest) NOT IN (TABLE wanted)
    )
    UPDATE tidemark.subscription SET claimed_until = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE claimed_until < now()
      AND CASE WHEN (collection, digest) IN (TABLE wanted) THEN renew_at <= now() ELSE sealed_id IS NOT NULL END
    RETURNING jsonb_build_object(
        'collection', collection,
        'verb', CASE WHEN sealed_id IS NULL THEN 'subscribe'
                     WHEN (collection, digest) IN (TABLE wanted) THEN 'renew' ELSE 'unsubscribe' END)
        || coalesce(tidemark.sealed_describe(sealed_id), jsonb_build_object('brief', tidemark.collection_brief(collection)));
$$;

-- Stores {label, sealed} after a subscribe or a renew. With NULL, forgets the subscription.
CREATE FUNCTION tidemark.subscription_store(_collection text, _entry jsonb, _renew_ms bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    replaced bigint := (SELECT sealed_id FROM tidemark.subscription WHERE collection = _collection FOR UPDATE);
BEGIN
    DELETE FROM tidemark.subscription WHERE collection = _collection AND _entry IS NULL;
    UPDATE tidemark.subscription
    SET sealed_id = tidemark.sealed_store(_entry), renew_at = clock_timestamp() + _renew_ms * interval '1 ms',
        claimed_until = DEFAULT, failures = 0
    WHERE collection = _collection;
    PERFORM tidemark.sealed_discard(ARRAY[replaced]);
    -- Nobody has told of what came before it.
    PERFORM tidemark.arrival_announce(_collection, 0) WHERE replaced IS NULL;
END $$;

-- One that keeps failing is forgotten, and made anew if it is still wanted.
CREATE FUNCTION tidemark.subscription_fail(_collection text) RETURNS void
LANGUAGE sql AS $$
    UPDATE tidemark.subscription SET failures = failures + 1, claimed_until = clock_timestamp() + interval '1 min'
    WHERE collection = _collection;
    SELECT tidemark.subscription_store(collection, NULL, 0) FROM tidemark.subscription
    WHERE collection = _collection AND failures >= 10;
$$;
