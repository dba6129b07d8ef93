-- Schedules that are `on_arrival`. Their tick comes when a look at the source finds it changed, or a webhook says so.

-- Lends the caller, for _ttl_ms, the looks that are due, each as from collection_brief().
CREATE FUNCTION tidemark.arrival_claim(_limit integer, _ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE sql AS $$
    UPDATE tidemark.schedule SET peek_at = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE NOT full_read AND collection = ANY (ARRAY(
        SELECT collection FROM tidemark.schedule s JOIN tidemark.collection c ON c.name = s.collection
        WHERE cron = 'on_arrival' AND NOT full_read AND peek_at <= now() AND c.paused_for IS NULL
        ORDER BY peek_at LIMIT _limit FOR UPDATE OF s SKIP LOCKED))
    RETURNING tidemark.collection_brief(collection)
$$;

-- Makes the tick come within _delay_ms. Any number of calls before its run starts are one.
CREATE FUNCTION tidemark.arrival_announce(_collection text, _delay_ms integer) RETURNS boolean
LANGUAGE sql AS $$
    UPDATE tidemark.schedule SET due_at = least(due_at, clock_timestamp() + _delay_ms * interval '1 ms')
    WHERE collection = _collection AND cron = 'on_arrival' AND NOT full_read
    RETURNING true
$$;

-- Ends a look, and says whether it found anything. An empty _mark is never news.
CREATE FUNCTION tidemark.arrival_note(_collection text, _mark text, _wait_ms integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    is_news boolean;
BEGIN
    SELECT _mark <> '' AND mark IS DISTINCT FROM _mark INTO is_news FROM tidemark.schedule
    WHERE collection = _collection AND NOT full_read FOR UPDATE;
    UPDATE tidemark.schedule SET mark = _mark, peek_at = clock_timestamp() + _wait_ms * interval '1 ms'
    WHERE collection = _collection AND NOT full_read;
    PERFORM tidemark.arrival_announce(_collection, 0) WHERE is_news;
    RETURN is_news;
END $$;
