-- Schedules that are continuous.
\ir setup.psql

CREATE FUNCTION schedule() RETURNS tidemark.schedule LANGUAGE sql AS $$
    SELECT * FROM tidemark.schedule WHERE collection = 'orders' AND NOT full_read
$$;

CREATE FUNCTION status() RETURNS tidemark.status LANGUAGE sql AS $$
    SELECT * FROM tidemark.status WHERE collection = 'orders'
$$;

-- Returns the id of the run of `orders` that is queued, and starts a continuous one if there is none.
CREATE FUNCTION next_run() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.schedule_set('orders', false, '{"cron": "continuous", "zone": "UTC"}', 253402300799);
    RETURN coalesce(
        (lease()).run_id,
        tidemark.schedule_fire(to_jsonb(schedule()) || '{"next": 253402300799}', 'north', 600000),
        tidemark.run_start('orders', 'north', 600000, '{"continuous": true}'));
END $$;

-- Takes the next run to its end, with _written rows. Returns whether another has followed at once.
CREATE FUNCTION land(_written integer, _notices jsonb = '[]') RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    id bigint := next_run();
BEGIN
    PERFORM settle(id, receipt((saved()).load));
    PERFORM tidemark.run_plan(id, token(id), 'load-' || id, '{}', '["a"]');
    PERFORM collect(id, 1, (c->'attempt')::integer, _written) FROM claim(id) c;
    PERFORM tidemark.run_merge(id, token(id), jsonb_build_object('at', id), _notices, false);
    RETURN tidemark.run_commit(id, token(id), counts(_written));
END $$;

CREATE FUNCTION test_runs_follow_each_other_until_one_changes_nothing() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT ok(land(5));
    RETURN NEXT ok((run(2)).is_continuous);
    RETURN NEXT is((SELECT count(*) FROM tidemark.arrival_claim(9, 0, 0)), 0::bigint, 'no peek while it runs');
    RETURN NEXT ok(NOT land(0));
    RETURN NEXT is((SELECT claim->'base' FROM tidemark.arrival_claim(9, 0, 0) claim), '{"at": 2}');
END $$;

CREATE FUNCTION test_a_pause_a_request_or_a_complete_read_comes_first() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM next_run(), tidemark.schedule_pause('orders', true);
    RETURN NEXT ok(NOT land(5), 'paused');

    PERFORM tidemark.schedule_pause('orders', false), tidemark.continuous_yield('["orders"]', 60000);
    RETURN NEXT ok(NOT land(5), 'yielding');
    UPDATE tidemark.schedule SET due_at = now();
    RETURN NEXT is((SELECT count(*) FROM tidemark.schedule_due(9)), 0::bigint);

    PERFORM tidemark.continuous_yield('["orders"]', 0);
    PERFORM tidemark.schedule_set('orders', true, '{"cron": "1h", "zone": "UTC"}', 1);
    RETURN NEXT ok(NOT land(5), 'a complete read is due');
END $$;

CREATE FUNCTION test_failures_back_off_up_to_a_minute() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    waits integer[] := '{}';
BEGIN
    FOR i IN 1..8 LOOP
        PERFORM fail_run(next_run());
        waits := waits || ceil(extract(epoch FROM (schedule()).due_at - clock_timestamp()))::integer;
    END LOOP;
    RETURN NEXT is(waits, '{1,2,4,8,16,32,60,60}');

    PERFORM land(0);
    RETURN NEXT is((schedule()).failures, 0);
END $$;

CREATE FUNCTION test_routine_runs_push_out_only_each_other() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET keep_runs = 6;
    PERFORM land(1);
    PERFORM fail_run(next_run());
    PERFORM land(1), land(1), land(1, '["odd"]');
    PERFORM land(1, '["odd"]') FROM generate_series(6, 40);

    -- If the hour changes meanwhile, one more run stays as its sample.
    RETURN NEXT is(ARRAY(SELECT id FROM tidemark.run WHERE NOT is_routine ORDER BY id LIMIT 3), '{1,2,3}');
    RETURN NEXT ok(NOT (run(5)).is_routine, 'a new notice');
    RETURN NEXT is((SELECT count(*) FROM tidemark.run WHERE is_routine), 6::bigint);
    RETURN NEXT is((SELECT count(*) FROM tidemark.checkpoint_history WHERE is_routine), 6::bigint);
    RETURN NEXT is((SELECT min(run_id) FROM tidemark.checkpoint_history), 1::bigint);
    RETURN NEXT is((SELECT min(run_id) FROM tidemark.batch), 1::bigint);
    RETURN NEXT is((SELECT t::text FROM tidemark.tally t WHERE collection = 'orders'), '(orders,39,1,0,39,39,0)');
END $$;

CREATE FUNCTION test_a_follower_hears_once_and_only_of_changes() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET followers = '{refunds}' WHERE name = 'orders';
    PERFORM land(0);
    RETURN NEXT is_empty('SELECT 1 FROM tidemark.summons');

    PERFORM land(1), land(1), land(0);
    RETURN NEXT is(ARRAY(SELECT run_id FROM tidemark.summons), '{3}');
    PERFORM tidemark.summons_fire('north', 600000, true);
    RETURN NEXT ok((run(5)).is_continuous);

    PERFORM fail_run(5), land(1), tidemark.summons_fire('north', 600000, true);
    RETURN NEXT is((SELECT max(id) FROM tidemark.run WHERE collection = 'refunds'), 5::bigint, 'it rests');
END $$;

CREATE FUNCTION test_changes_are_announced_once_a_minute() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET announces = 'all';
    PERFORM land(0);
    RETURN NEXT is_empty('SELECT 1 FROM tidemark.alert');

    PERFORM land(1), land(1);
    RETURN NEXT is((SELECT not_before <= clock_timestamp() FROM tidemark.alert), true);

    DELETE FROM tidemark.alert;
    PERFORM land(1), land(1);
    RETURN NEXT is((SELECT round(extract(epoch FROM not_before - now()) / 60) FROM tidemark.alert), 1::numeric);
END $$;

CREATE FUNCTION test_a_quiet_source_has_no_lag_and_is_not_stale() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM land(0);
    UPDATE tidemark.collection SET stale_after = '1 min';
    UPDATE tidemark.run SET planned_at = now() - interval '1 hour';
    RETURN NEXT results_eq('SELECT lag_seconds, stale FROM status()', 'VALUES (3600::numeric, true)');

    PERFORM tidemark.arrival_note_quiet('orders', 5000);
    RETURN NEXT results_eq('SELECT lag_seconds, stale FROM status()', 'VALUES (0::numeric, false)');

    UPDATE tidemark.schedule SET quiet_at = now() - interval '5 s', due_at = now();
    PERFORM tidemark.arrival_note_quiet('orders', 0);
    RETURN NEXT is((status()).lag_seconds, 5::numeric, 'something is waiting to be read');
END $$;

CREATE FUNCTION test_a_set_waits_while_one_of_its_tables_runs() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET family = 'orders' WHERE name = 'refunds';
    PERFORM queued_run('refunds');
    PERFORM tidemark.schedule_set('orders', false, '{"cron": "continuous", "zone": "UTC"}', 253402300799);
    RETURN NEXT is(tidemark.schedule_fire(to_jsonb(schedule()) || '{"next": 253402300799}', 'north', 600000), NULL);
    RETURN NEXT ok((schedule()).due_at <= clock_timestamp());
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
