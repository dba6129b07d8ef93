-- Moving checkpoints, by a run or by an operator.
\ir setup.psql

CREATE FUNCTION history() RETURNS jsonb LANGUAGE sql AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_array(run_id, value) ORDER BY id), '[]') FROM tidemark.checkpoint_history
$$;

CREATE FUNCTION test_every_move_is_in_the_history() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), committed_run('{"at": 2}');
    PERFORM tidemark.checkpoint_set('orders', '{"at": 0}'), tidemark.checkpoint_set('orders', NULL);
    RETURN NEXT is(history(), '[[1, {"at": 1}], [2, {"at": 2}], [null, {"at": 0}], [null, null]]');
    RETURN NEXT is_empty('SELECT * FROM tidemark.checkpoint');
END $$;

CREATE FUNCTION test_a_stateless_run_leaves_no_checkpoint() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run('{}');
    RETURN NEXT is_empty('SELECT * FROM tidemark.checkpoint');
    RETURN NEXT is(history(), '[]');
END $$;

CREATE FUNCTION test_resetting_nothing_is_not_recorded() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.checkpoint_store('orders', NULL, NULL, NULL);
    RETURN NEXT is(history(), '[]');
END $$;

CREATE FUNCTION test_a_value_keeps_every_digit() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run('{"id": 9007199254740993, "at": "2024-01-01T08:00:00.000001200Z"}');
    RETURN NEXT is((saved()).value::text, '{"at": "2024-01-01T08:00:00.000001200Z", "id": 9007199254740993}');
END $$;

CREATE FUNCTION test_the_next_run_starts_from_a_value_that_was_set() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    PERFORM tidemark.checkpoint_set('orders', '{"at": 0}');
    RETURN NEXT results_eq('SELECT run_id, load FROM saved()', $q$VALUES (NULL::bigint, 'load-1')$q$);
    RETURN NEXT is(settle(queued_run(), receipt('load-1'))->'base', '{"at": 0}');
END $$;

CREATE FUNCTION test_a_value_set_before_any_run_needs_no_receipt() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.checkpoint_set('orders', '{"at": 5}');
    RETURN NEXT is(settle(queued_run(), receipt(NULL))->'base', '{"at": 5}');
END $$;

CREATE FUNCTION test_setting_is_refused_during_a_run() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    RETURN NEXT is(refusal($q$SELECT tidemark.checkpoint_set('orders', '{"at": 5}')$q$),
                   'TM001 | the lease on "orders" is held by north for run 1'
                   ' | Wait for that run, or stop it with: tidemark cancel 1');
END $$;

CREATE FUNCTION test_setting_fences_off_an_expired_run_and_forgets_its_plan() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    stale bigint := token(merged_run());
BEGIN
    PERFORM expire_leases();
    PERFORM tidemark.checkpoint_set('orders', '{"at": 5}');
    RETURN NEXT is(refusal(format('SELECT tidemark.run_commit(1, %s, counts(20))', stale)),
                   'TM002 | the lease for run 1 has passed on');
    RETURN NEXT results_eq('SELECT state, plan, pending FROM run(1)',
                           $q$VALUES ('failed', NULL::jsonb, NULL::jsonb)$q$);
    RETURN NEXT is_empty('SELECT * FROM tidemark.batch_results(1)');
END $$;

CREATE FUNCTION test_a_run_that_landed_unnoticed_does_not_undo_a_move() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), fail_run(merged_run('{"at": 2}'));
    PERFORM tidemark.checkpoint_set('orders', '{"at": 0}');
    RETURN NEXT is(settle(queued_run(), receipt('load-2'))->'base', 'null', 'the next run reads in full');
    RETURN NEXT is((saved()).value, '{"at": 0}');
END $$;

CREATE FUNCTION test_setting_leaves_other_collections_alone() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), planned_run();
    PERFORM tidemark.checkpoint_set('refunds', NULL);
    RETURN NEXT is((saved()).value, '{"at": 1}');
    RETURN NEXT results_eq('SELECT state, load FROM run(2)', $q$VALUES ('running', 'load-2')$q$);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
