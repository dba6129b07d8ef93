-- A connection's requests, across the cluster.

-- Books the next request, at one in _interval_us with up to _burst saved up, and returns {wait_ms}. If the
-- connection is throttled, or the wait would be over _patience_ms, it books none, and adds {refused: true}.
CREATE FUNCTION tidemark.budget_spend(_connection text, _interval_us bigint, _burst integer, _patience_ms integer)
RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    step interval := _interval_us * interval '1 microsecond';
    held tidemark.budget;
    wait_ms bigint;
BEGIN
    IF _interval_us > 0 THEN
        PERFORM set_config('synchronous_commit', 'off', true); -- a crash may forget a few
        INSERT INTO tidemark.budget (connection) VALUES (_connection) ON CONFLICT DO NOTHING;
        PERFORM FROM tidemark.budget WHERE connection = _connection FOR UPDATE;
    END IF;
    SELECT * INTO held FROM tidemark.budget WHERE connection = _connection;
    wait_ms := greatest(ceil(extract(epoch FROM
        greatest(held.next_at, held.throttled_until, clock_timestamp()) - clock_timestamp()) * 1000), 0);
    IF held.throttled_until > clock_timestamp() OR wait_ms > _patience_ms THEN
        RETURN jsonb_build_object('wait_ms', wait_ms, 'refused', true);
    END IF;
    UPDATE tidemark.budget SET next_at = greatest(next_at, clock_timestamp() - (_burst - 1) * step) + step
    WHERE connection = _connection AND _interval_us > 0;
    RETURN jsonb_build_object('wait_ms', wait_ms);
END $$;

-- Pauses a connection for _wait_ms or, with NULL, for twice as long as last time, from a second to a minute.
CREATE FUNCTION tidemark.budget_throttle(_connection text, _wait_ms bigint) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO tidemark.budget (connection) VALUES (_connection) ON CONFLICT DO NOTHING;
    UPDATE tidemark.budget SET throttles = 0
    WHERE connection = _connection AND throttled_until < clock_timestamp() - interval '10 s';
    UPDATE tidemark.budget
    SET throttled_until = greatest(throttled_until, clock_timestamp()
                                   + coalesce(_wait_ms, least(1000 << throttles, 60000)) * interval '1 ms'),
        throttles = least(throttles + (_wait_ms IS NULL)::integer, 6)
    WHERE connection = _connection AND (_wait_ms IS NOT NULL OR throttled_until <= clock_timestamp());
$$;

-- Whether a task that began now could soon make a request.
CREATE FUNCTION tidemark.budget_is_open(_connection text) RETURNS boolean
LANGUAGE sql AS $$
    SELECT NOT EXISTS (SELECT FROM tidemark.budget WHERE connection = _connection
                         AND greatest(throttled_until, next_at - interval '1 s') > clock_timestamp())
$$;
