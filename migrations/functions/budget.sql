-- A connection's budget of requests, which all workers of the cluster share. Two things limit it:
--
--   next_at           its `rate` setting: the time at which the next request may be made
--   throttled_until   the server's own word: the end of a pause that it has asked for, as with HTTP 429
--
-- Each request moves next_at on by one interval. While a connection is unused, next_at falls behind the clock, and that
-- lag is the requests that it has saved up. The lag counts for at most `burst` requests.
--
-- For example, take one request a second and a burst of 3, after a long rest. Five requests come at the time 10:
--
--   request   next_at before   waits   next_at after
--   1         long ago         0       9, which is 10 less the 2 further requests of the burst, plus 1
--   2         9                0       10
--   3         10               0       11
--   4         11               1 s     12
--   5         12               2 s     13

-- Books a connection's next request, at a rate of one in _interval_us with up to _burst saved up. Returns {wait_ms},
-- which is how long the caller must wait before it makes the request. An _interval_us of 0 means that there is no rate.
-- If the connection is throttled, or the wait would be over _patience_ms, it books nothing, and adds {refused: true}.
CREATE FUNCTION tidemark.budget_spend(_connection text, _interval_us bigint, _burst integer, _patience_ms integer)
RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    spacing interval := _interval_us * interval '1 microsecond';
    stored tidemark.budget;
    wait_ms bigint;
BEGIN
    -- Without a rate there is nothing to book, so no row is written or locked.
    IF _interval_us > 0 THEN
        -- A request should not wait for a disk. The price is that a crash may forget a few bookings.
        PERFORM set_config('synchronous_commit', 'off', true);
        INSERT INTO tidemark.budget (connection) VALUES (_connection) ON CONFLICT DO NOTHING;
        PERFORM FROM tidemark.budget WHERE connection = _connection FOR UPDATE;
    END IF;

    -- greatest() ignores NULLs, so the wait is 0 for a connection that has no row.
    SELECT * INTO stored FROM tidemark.budget WHERE connection = _connection;
    wait_ms := greatest(ceil(extract(epoch FROM
        greatest(stored.next_at, stored.throttled_until, clock_timestamp()) - clock_timestamp()) * 1000), 0);

    IF stored.throttled_until > clock_timestamp() OR wait_ms > _patience_ms THEN
        RETURN jsonb_build_object('wait_ms', wait_ms, 'refused', true);
    END IF;

    UPDATE tidemark.budget
    SET next_at = greatest(next_at, clock_timestamp() - (_burst - 1) * spacing) + spacing
    WHERE connection = _connection AND _interval_us > 0;

    RETURN jsonb_build_object('wait_ms', wait_ms);
END $$;

-- Pauses a connection, because its server has asked for that. _wait_ms is the wait that the server named. If it is
-- NULL, the pause is a second, and doubles with each such pause in a row, up to a minute. No pause is ever shortened.
CREATE FUNCTION tidemark.budget_throttle(_connection text, _wait_ms bigint) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO tidemark.budget (connection) VALUES (_connection) ON CONFLICT DO NOTHING;

    -- `throttles` counts the pauses in a row. Ten seconds without one start the count again.
    UPDATE tidemark.budget
    SET throttles = 0
    WHERE connection = _connection AND throttled_until < clock_timestamp() - interval '10 s';

    -- Several workers may report one throttling. During a pause, only a report that names its own wait has an effect.
    UPDATE tidemark.budget
    SET throttled_until = greatest(
            throttled_until,
            clock_timestamp() + coalesce(_wait_ms, least(1000 << throttles, 60000)) * interval '1 ms'),
        throttles = least(throttles + (_wait_ms IS NULL)::integer, 6)
    WHERE connection = _connection AND (_wait_ms IS NOT NULL OR throttled_until <= clock_timestamp());
$$;

-- Whether a task that began now could soon make a request: the connection is not paused, and its rate allows a request
-- within a second.
CREATE FUNCTION tidemark.budget_is_open(_connection text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT NOT EXISTS (
            SELECT
            FROM tidemark.budget
            WHERE connection = _connection
              AND greatest(throttled_until, next_at - interval '1 s') > clock_timestamp()));
END $$;
