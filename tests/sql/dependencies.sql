-- Runs that follow or wait for others, and runs of a range.
\ir setup.psql

CREATE FUNCTION test_a_child_waits_for_its_parents_run() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run(), queued_run('refunds');
    RETURN NEXT ok(NOT tidemark.run_may_plan(2, 'orders'));
    PERFORM fail_run(1);
    RETURN NEXT ok(tidemark.run_may_plan(2, 'orders'));
END $$;

CREATE FUNCTION test_a_backfill_starts_once_and_stops_with_its_feed() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run(), tidemark.run_backfill(1, token(1), 'refunds');
    RETURN NEXT is(tidemark.run_backfill(1, token(1), 'refunds'), '{"run": 2, "state": "queued", "error": null}');
    PERFORM fail_run(1);
    RETURN NEXT ok((run(2)).full_read AND (run(2)).cancel_requested);
END $$;

CREATE FUNCTION test_a_feed_whose_backfill_failed_plans_again() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run(), tidemark.run_backfill(1, token(1), 'refunds'), fail_run(2);
    RETURN NEXT is(tidemark.run_backfill(1, token(1), 'refunds')->>'error', 'the source is down');
    RETURN NEXT is((run(1)).plan, NULL);
END $$;

CREATE FUNCTION test_an_expired_position_makes_a_full_read() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), planned_run(), tidemark.run_expire(2, token(2), 'It has expired.');
    RETURN NEXT ok(settle(2, receipt('load-1')) @> '{"base": null, "plan": null, "after_expiry": true}');
END $$;

CREATE FUNCTION test_a_run_that_was_cut_passes_its_lease_on() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.run_commit(id, token(id), counts(20)) FROM merged_run(_is_cut => true) id;
    RETURN NEXT is(ARRAY[(run(1)).next_runs[1], (lease()).run_id], '{2,2}');
    RETURN NEXT is((SELECT complete_to FROM tidemark.status WHERE collection = 'orders'), NULL);
END $$;

CREATE FUNCTION test_a_range_leaves_the_checkpoint_alone_and_in_step() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), tidemark.run_start('orders', 'north', 600000, '{"from": "5"}');
    RETURN NEXT is(settle(2, receipt('load-1'))->'base', 'null');
    PERFORM tidemark.run_plan(2, token(2), 'load-2', '{}', '[]');
    PERFORM tidemark.run_merge(2, token(2), '{"at": 9}', '[]', false), tidemark.run_commit(2, token(2), counts(0));
    RETURN NEXT results_eq('SELECT value, run_id, load FROM saved()',
                           $q$VALUES ('{"at": 1}'::jsonb, 1::bigint, 'load-2')$q$);
END $$;

CREATE FUNCTION test_a_closing_batch_waits_for_all_others_and_their_remainders() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run(), settle(1, receipt(NULL));
    PERFORM tidemark.run_plan(1, token(1), 'load-1', '{"closing": 1}', '["a", "last"]'), claim(1);
    RETURN NEXT is(claim(1), NULL);
    PERFORM collect(1, 1, 1, _remainder => '"rest"');
    RETURN NEXT is(claim(1)->>'spec', 'rest');
    PERFORM collect(1, 3, 1), read_one(1);
    RETURN NEXT results_eq('SELECT batch, series FROM tidemark.batch_results(1)',
                           'VALUES (1, 1::bigint), (3, 1), (2, 2)');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
