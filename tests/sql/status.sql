-- The view `status`.
\ir setup.psql

CREATE FUNCTION status() RETURNS tidemark.status LANGUAGE sql AS $$
    SELECT * FROM tidemark.status WHERE collection = 'orders'
$$;

CREATE FUNCTION test_a_collection_that_never_ran_is_listed() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(jsonb_strip_nulls(to_jsonb(status())),
                   '{"collection": "orders", "stale": false, "paused": false, "source": "shop", "target": "local",
                     "target_tables": ["public.orders"]}');
END $$;

CREATE FUNCTION test_the_last_success_outlasts_later_runs() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), fail_run(queued_run()), queued_run(), queued_run('refunds');
    RETURN NEXT results_eq('SELECT run_id, state, last_success_at, complete_to FROM status()',
                           $q$SELECT 3::bigint, 'queued', finished_at, planned_at FROM run(1)$q$);
END $$;

CREATE FUNCTION test_an_error_stays_until_a_run_succeeds() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fail_run(queued_run()), queued_run();
    RETURN NEXT is((status()).last_error, 'the source is down', 'during the next run');
    PERFORM tidemark.run_end(2, token(2), NULL);
    RETURN NEXT is((status()).last_error, 'the source is down', 'after a cancellation');
    PERFORM committed_run();
    RETURN NEXT is((status()).last_error, NULL);
END $$;

CREATE FUNCTION test_only_a_run_that_changes_rows_brings_data() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), merged_run();
    PERFORM tidemark.run_commit(2, token(2), counts(0, '{"unchanged": 20}'));
    RETURN NEXT is((status()).last_data_at, (run(1)).finished_at);
    PERFORM merged_run();
    PERFORM tidemark.run_commit(3, token(3), counts(0, '{"unchanged": 20, "deleted": 1}'));
    RETURN NEXT is((status()).last_data_at, (run(3)).finished_at);
END $$;

CREATE FUNCTION test_staleness_counts_from_the_last_successful_plan() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET created_at = now() - interval '2 h';
    RETURN NEXT is((status()).stale, false, 'with no limit');
    UPDATE tidemark.collection SET stale_after = '1 h';
    RETURN NEXT is((status()).stale, true, 'with no success since it was stored');
    PERFORM committed_run();
    RETURN NEXT is((status()).stale, false);
    UPDATE tidemark.run SET planned_at = now() - interval '2 h';
    RETURN NEXT is((status()).stale, true, 'after a run that took too long');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
