-- A connection's rate, and its pauses.
\ir setup.psql

CREATE FUNCTION wait_s(_burst integer = 1, _patience_ms integer = NULL) RETURNS numeric LANGUAGE sql AS $$
    SELECT round((tidemark.budget_spend('shop', 60000000, _burst, _patience_ms)->'wait_ms')::numeric / 10000) * 10
$$;

CREATE FUNCTION pause_s() RETURNS numeric LANGUAGE sql AS $$
    SELECT round(extract(epoch FROM throttled_until - clock_timestamp())) FROM tidemark.budget
$$;

CREATE FUNCTION test_requests_are_booked_one_after_another() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(ARRAY[wait_s(), wait_s(), wait_s()], '{0,60,120}');
END $$;

CREATE FUNCTION test_a_burst_goes_at_once() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(ARRAY[wait_s(3), wait_s(3), wait_s(3), wait_s(3)], '{0,0,0,60}');
END $$;

CREATE FUNCTION test_a_wait_that_is_refused_books_nothing() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM wait_s();
    RETURN NEXT is(tidemark.budget_spend('shop', 60000000, 1, 2000)->'refused', 'true');
    RETURN NEXT is(wait_s(), 60::numeric);
END $$;

CREATE FUNCTION test_a_pause_holds_every_batch_and_is_never_shortened() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run(), tidemark.budget_throttle('shop', 90000), tidemark.budget_throttle('shop', 1000);
    RETURN NEXT is(pause_s(), 90::numeric);
    RETURN NEXT is(claim(1), NULL);
    RETURN NEXT is(tidemark.budget_spend('shop', 0, 1, NULL)->'refused', 'true');
    RETURN NEXT isnt((SELECT throttled_until FROM tidemark.status WHERE collection = 'refunds'), NULL);
    PERFORM tidemark.connection_store(connection_entry('shop', '{"digest": "second"}'));
    RETURN NEXT isnt(claim(1), NULL, 'new settings end it');
END $$;

CREATE FUNCTION test_pauses_of_no_stated_length_double() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    FOR seconds IN 0..2 LOOP
        PERFORM tidemark.budget_throttle('shop', NULL), tidemark.budget_throttle('shop', NULL);
        RETURN NEXT is(pause_s(), (1 << seconds)::numeric);
        UPDATE tidemark.budget SET throttled_until = clock_timestamp();
    END LOOP;
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
