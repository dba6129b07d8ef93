-- Schedules.
\ir setup.psql

CREATE FUNCTION schedule_at(_tick bigint, _cron text = '1m', _full boolean = false) RETURNS void LANGUAGE sql AS $$
    SELECT tidemark.schedule_set('orders', _full, jsonb_build_object('cron', _cron, 'zone', 'UTC'), _tick)
$$;

CREATE FUNCTION due() RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT d || '{"next": 9000000000}' FROM tidemark.schedule_due(10) d
$$;

CREATE FUNCTION fire(_due jsonb) RETURNS bigint LANGUAGE sql AS $$
    SELECT tidemark.schedule_fire(_due, 'north', 600000)
$$;

CREATE FUNCTION test_of_two_who_saw_a_tick_one_starts_its_run() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    seen jsonb;
BEGIN
    PERFORM schedule_at(60);
    seen := due();
    RETURN NEXT is(fire(seen), 1::bigint);
    RETURN NEXT is(fire(seen), NULL);
    PERFORM fail_run(1);
    RETURN NEXT is(fire(seen), NULL, 'even after that run has ended');
    RETURN NEXT is((run(1)).scheduled_for, to_timestamp(60));
    RETURN NEXT is((SELECT next_run_at FROM tidemark.status WHERE collection = 'orders'), to_timestamp(9000000000));
END $$;

CREATE FUNCTION test_a_tick_that_comes_round_again_starts_nothing() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM schedule_at(60), fail_run(fire(due())), schedule_at(60, '2m');
    RETURN NEXT is(fire(due()), NULL);
    RETURN NEXT is_empty('SELECT due()');
END $$;

CREATE FUNCTION test_a_tick_waits_for_a_lease_even_an_expired_one() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    seen jsonb;
BEGIN
    PERFORM schedule_at(60);
    seen := due();
    PERFORM queued_run(), expire_leases();
    RETURN NEXT is_empty('SELECT due()');
    RETURN NEXT is(fire(seen), NULL);
    PERFORM fail_run(1);
    RETURN NEXT is(fire(due()), 2::bigint);
END $$;

CREATE FUNCTION test_a_paused_collection_keeps_its_tick_for_later() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    seen jsonb;
BEGIN
    PERFORM schedule_at(60);
    seen := due();
    PERFORM tidemark.schedule_pause('orders', true);
    RETURN NEXT is_empty('SELECT due()');
    RETURN NEXT is(fire(seen), NULL);
    PERFORM tidemark.schedule_pause('orders', false);
    RETURN NEXT is(fire(due()), 1::bigint);
END $$;

CREATE FUNCTION test_a_complete_read_goes_first() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM schedule_at(60), schedule_at(60, '1h', true);
    RETURN NEXT is(ARRAY(SELECT fire(d) FROM due() d), '{1,NULL}');
    RETURN NEXT ok((run(1)).full_read);
END $$;

CREATE FUNCTION store_schedule(_digest text, _cron text) RETURNS text LANGUAGE sql AS $$
    SELECT tidemark.collection_store(collection_entry('orders', jsonb_build_object(
        'digest', _digest, 'first_ticks', '{"schedule": 60}'::jsonb, 'schedules',
        CASE WHEN _cron IS NULL THEN '{}'
             ELSE jsonb_build_object('schedule', jsonb_build_object('cron', _cron, 'zone', 'UTC')) END)), false);
    SELECT schedule FROM tidemark.status WHERE collection = 'orders';
$$;

CREATE FUNCTION test_the_last_change_of_a_schedule_wins() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM schedule_at(60, '5m');
    RETURN NEXT is(store_schedule('a', NULL), '5m');
    RETURN NEXT is(store_schedule('b', '1h'), '1h');
    PERFORM schedule_at(60, '5m');
    RETURN NEXT is(store_schedule('c', '1h'), '5m');
    RETURN NEXT is(store_schedule('d', NULL), NULL);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
