-- Keeping history bounded.
\ir setup.psql

CREATE FUNCTION run_ids() RETURNS bigint[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT id FROM tidemark.run ORDER BY id)
$$;

CREATE FUNCTION test_old_runs_go_and_their_counts_stay() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET keep_runs = 2;
    PERFORM committed_run() FROM generate_series(1, 4);
    PERFORM fail_run(queued_run());
    RETURN NEXT is(run_ids(), '{4,5}');
    RETURN NEXT results_eq('SELECT run_id FROM tidemark.checkpoint_history ORDER BY id', 'VALUES (3::bigint), (4)');
    RETURN NEXT is((SELECT t::text FROM tidemark.tally t WHERE collection = 'orders'), '(orders,4,1,0,80,80,0)');
END $$;

CREATE FUNCTION test_the_runs_that_status_shows_or_that_are_in_doubt_stay() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET keep_runs = 1;
    PERFORM committed_run(), fail_run(merged_run());
    PERFORM fail_run(queued_run()) FROM generate_series(3, 5);
    PERFORM tidemark.run_end(id, token(id), NULL) FROM queued_run() id;
    PERFORM queued_run();
    RETURN NEXT is(run_ids(), '{1,2,5,7}');
END $$;

CREATE FUNCTION test_only_the_latest_runs_keep_their_batches() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run() FROM generate_series(1, 25);
    RETURN NEXT is((SELECT min(run_id) FROM tidemark.read_batch_result), 6::bigint);
    RETURN NEXT is(tidemark.run_describe(run(1))->'batches_done', '2');
END $$;

CREATE FUNCTION test_settings_go_with_the_last_run_that_had_them() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    PERFORM tidemark.collection_store(collection_entry('orders', '{"digest": "second", "keep_runs": 1}'), false);
    RETURN NEXT is((SELECT count(*) FROM tidemark.sealed WHERE label = 'orders'), 2::bigint);
    PERFORM committed_run(), committed_run();
    RETURN NEXT is((SELECT count(*) FROM tidemark.sealed WHERE label = 'orders'), 1::bigint);
END $$;

CREATE FUNCTION test_a_sweep_spares_what_is_running_or_could_be_retried() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), queued_run('refunds');
    RETURN NEXT is(tidemark.history_sweep_terms()->'keep', '["refunds"]');
    PERFORM fail_run(planned_run()), fail_run(2);
    RETURN NEXT is(tidemark.history_sweep_terms()->'keep', '["orders"]');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
