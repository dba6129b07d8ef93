-- Schedules that are on_arrival.
\ir setup.psql

CREATE FUNCTION await_arrivals() RETURNS void LANGUAGE sql AS $$
    SELECT tidemark.schedule_set('orders', false, '{"cron": "on_arrival", "zone": "UTC"}', 9000000000);
    UPDATE tidemark.schedule SET peek_at = now();
$$;

CREATE FUNCTION test_a_look_is_lent_to_one_caller() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM await_arrivals();
    RETURN NEXT is((SELECT count(*) FROM tidemark.arrival_claim(9, 60000, 60000)), 1::bigint);
    RETURN NEXT is((SELECT count(*) FROM tidemark.arrival_claim(9, 60000, 60000)), 0::bigint);
END $$;

CREATE FUNCTION test_only_a_mark_that_differs_is_news() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM await_arrivals();
    RETURN NEXT is(tidemark.arrival_note('orders', '', 0), false);
    RETURN NEXT is((SELECT due_at FROM tidemark.schedule), to_timestamp(9000000000));
    RETURN NEXT is(tidemark.arrival_note('orders', 'a', 0), true);
    RETURN NEXT ok((SELECT due_at <= clock_timestamp() FROM tidemark.schedule));
    RETURN NEXT is(tidemark.arrival_note('orders', 'a', 0), false);
END $$;

CREATE FUNCTION test_no_other_schedule_is_moved() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.schedule_set('orders', false, '{"cron": "1m", "zone": "UTC"}', 9000000000);
    RETURN NEXT is(tidemark.arrival_announce('orders', 0), NULL);
    RETURN NEXT is((SELECT count(*) FROM tidemark.arrival_claim(9, 60000, 60000)), 0::bigint);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
