-- Runs that follow from others.
\ir setup.psql

CREATE FUNCTION test_a_follower_waits_for_its_lease_and_runs_once() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET followers = '{refunds}' WHERE name = 'orders';
    PERFORM queued_run('refunds'), committed_run(), committed_run(), tidemark.summons_fire('north', 600000, true);
    RETURN NEXT is((SELECT count(*) FROM tidemark.summons), 2::bigint);
    PERFORM fail_run(1), tidemark.summons_fire('south', 600000, false);
    RETURN NEXT is((run(4)).id, NULL, 'a coordinator that is only passing starts those of its own');
    PERFORM tidemark.summons_fire('north', 600000, false);
    RETURN NEXT is((run(2)).next_runs || (run(3)).next_runs, '{4,4}');
END $$;

CREATE FUNCTION test_a_failure_or_a_pause_summons_nothing() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET followers = '{refunds}' WHERE name = 'orders';
    PERFORM fail_run(planned_run()), tidemark.schedule_pause('refunds', true), committed_run();
    RETURN NEXT is_empty('TABLE tidemark.summons');
END $$;

CREATE FUNCTION test_a_table_of_a_set_displaces_no_other_collection() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    PERFORM tidemark.table_set_store(1, token(1), jsonb_build_array(collection_entry('b'), collection_entry('refunds')));
    RETURN NEXT results_eq('SELECT name, family FROM tidemark.collection ORDER BY 1',
                           $q$VALUES ('b', 'orders'), ('orders', NULL), ('refunds', NULL)$q$);
END $$;

CREATE FUNCTION succeed(_run bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE tidemark.run SET plan = '{}', load = 'load', pending = '{}' WHERE id = _run;
    SELECT tidemark.run_commit(_run, token(_run), '{}');
$$;

CREATE FUNCTION await_both() RETURNS void LANGUAGE sql AS $$
    SELECT tidemark.collection_store(collection_entry('report', '{"awaited": ["orders", "refunds"]}'), false)
$$;

CREATE FUNCTION summoned() RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM tidemark.summons WHERE collection = 'report'
$$;

CREATE FUNCTION test_a_waiter_runs_once_for_each_round_of_successes() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM await_both(), succeed(queued_run()), succeed(queued_run());
    RETURN NEXT is(summoned(), 0::bigint);
    PERFORM succeed(queued_run('refunds')), succeed(queued_run('refunds'));
    RETURN NEXT is(summoned(), 1::bigint);
    PERFORM fail_run(queued_run('refunds')), succeed(queued_run());
    RETURN NEXT is(summoned(), 1::bigint, 'a failure takes the earlier success back');
    PERFORM succeed(queued_run('refunds'));
    RETURN NEXT is(summoned(), 2::bigint);
END $$;

CREATE FUNCTION test_a_success_of_the_last_round_waits_for_its_new_run() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    running bigint;
BEGIN
    PERFORM await_both(), succeed(queued_run());
    running := queued_run();
    PERFORM succeed(queued_run('refunds'));
    RETURN NEXT is(summoned(), 0::bigint);
    PERFORM succeed(running);
    RETURN NEXT is(summoned(), 1::bigint);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
