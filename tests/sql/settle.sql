-- Squaring the state with the receipt in the target.
\ir setup.psql

CREATE FUNCTION standing(_base jsonb, _base_load text, _load text = NULL, _plan jsonb = NULL) RETURNS jsonb
LANGUAGE sql AS $$
    SELECT jsonb_build_object('base', _base, 'base_load', _base_load, 'load', _load, 'plan', _plan,
                              'after_expiry', false)
$$;

CREATE FUNCTION reads_in_full(_receipt jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    RETURN NEXT is(settle(queued_run(), _receipt), standing(NULL, NULL));
    RETURN NEXT is((run(2)).notices,
                   ARRAY['The target is missing, empty or out of step with the checkpoint, so all rows were read.']);
    RETURN NEXT is((saved()).value, '{"at": 1}', 'the checkpoint stays until the run succeeds');
END $$;

CREATE FUNCTION test_a_first_run_starts_from_nothing() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(settle(queued_run(), receipt(NULL)), standing(NULL, NULL));
    RETURN NEXT is((run(1)).state, 'running');
    RETURN NEXT is((run(1)).notices, '{}');
END $$;

CREATE FUNCTION test_a_receipt_in_step_gives_the_checkpoint() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    RETURN NEXT is(settle(queued_run(), receipt('load-1')), standing('{"at": 1}', 'load-1'));
    RETURN NEXT is((run(2)).notices, '{}');
END $$;

CREATE FUNCTION test_a_full_read_ignores_the_checkpoint() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    PERFORM tidemark.run_start('orders', 'north', 600000, '{"full": true}');
    RETURN NEXT is(settle(2, receipt('load-1')), standing(NULL, NULL) || '{"bypassed": {"at": 1}}');
    RETURN NEXT is(settle(2, receipt('load-0')), standing(NULL, NULL), 'one that is out of step is not passed on');
    RETURN NEXT is((run(2)).notices, '{}');
END $$;

CREATE FUNCTION test_a_missing_receipt_means_a_full_read() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT reads_in_full(receipt(NULL));
END $$;

CREATE FUNCTION test_a_receipt_out_of_step_means_a_full_read() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT reads_in_full(receipt('load-0'));
END $$;

CREATE FUNCTION test_a_target_that_is_not_intact_means_a_full_read() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT reads_in_full(receipt('load-1', _intact => false));
END $$;

CREATE FUNCTION test_a_run_that_has_landed_is_committed() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(settle(merged_run(), receipt('load-1')), '{"landed": true}');
    RETURN NEXT results_eq('SELECT state, rows_written FROM run(1)', $q$VALUES ('succeeded', 20::bigint)$q$);
    RETURN NEXT is((saved()).value, '{"at": 1}');
    RETURN NEXT is((lease()).holder, NULL);
END $$;

CREATE FUNCTION test_a_run_that_has_not_landed_keeps_its_plan_and_results() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    planned timestamptz;
BEGIN
    PERFORM committed_run(), merged_run('{"at": 2}');
    planned := (run(2)).planned_at;
    RETURN NEXT is(settle(2, receipt('load-1')), standing('{"at": 1}', 'load-1', 'load-2', '{"format": "json"}'));
    RETURN NEXT is((run(2)).pending, NULL);
    RETURN NEXT is((run(2)).planned_at, planned);
    RETURN NEXT is(batch_states(2), '{done,done}');
    RETURN NEXT is((saved()).value, '{"at": 1}');
END $$;

CREATE FUNCTION test_an_earlier_run_that_landed_is_committed_first() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM merged_run(), expire_leases();
    RETURN NEXT is(settle(queued_run(), receipt('load-1')), standing('{"at": 1}', 'load-1'));
    RETURN NEXT is((run(1)).state, 'succeeded');
    RETURN NEXT is((saved()).run_id, 1::bigint);
    RETURN NEXT is((lease()).run_id, 2::bigint, 'the new run keeps its lease');
END $$;

CREATE FUNCTION test_a_failed_run_that_landed_succeeds_after_all() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fail_run(merged_run()), fail_run(queued_run());
    PERFORM settle(queued_run(), receipt('load-1'));
    RETURN NEXT results_eq('SELECT state, error, error_class FROM run(1)', $q$VALUES ('succeeded', NULL, NULL)$q$);
    RETURN NEXT is((run(2)).state, 'failed');
END $$;

CREATE FUNCTION test_a_settled_run_no_longer_says_that_it_is_in_doubt() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fail_run(merged_run());
    PERFORM settle(retry(1), receipt('load-1'));
    RETURN NEXT is(tidemark.run_describe(run(1))->'notices', '[]');
END $$;

CREATE FUNCTION test_an_earlier_run_that_did_not_land_never_will() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM merged_run(), expire_leases();
    RETURN NEXT is(settle(queued_run(), receipt(NULL)), standing(NULL, NULL));
    RETURN NEXT results_eq('SELECT state, error, pending FROM run(1)',
                           $q$VALUES ('failed', 'its coordinator stopped, and its lease expired', NULL::jsonb)$q$);
    RETURN NEXT is((saved()).value, NULL);
END $$;

CREATE FUNCTION test_settling_leaves_other_collections_alone() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM merged_run();
    PERFORM settle(queued_run('refunds'), receipt('load-1'));
    RETURN NEXT results_eq('SELECT state, pending FROM run(1)', $q$VALUES ('running', '{"at": 1}'::jsonb)$q$);
END $$;

CREATE FUNCTION test_replanning_forgets_the_plan_and_its_results() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM read_one(planned_run()), claim(1);
    UPDATE tidemark.run SET planned_at = '2001-01-01', started_at = '2001-01-01';
    RETURN NEXT is(settle(1, receipt(NULL), _replan => true), standing(NULL, NULL));
    RETURN NEXT is_empty('SELECT * FROM tidemark.batch_results(1)');
    RETURN NEXT is(batch_states(1), '{waiting,waiting}');
    RETURN NEXT results_eq('SELECT rows_read, planned_at >= now(), started_at < now() FROM run(1)',
                           'VALUES (0::bigint, true, true)');
END $$;

CREATE FUNCTION test_a_plan_does_not_outlive_its_base() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    PERFORM read_one(planned_run());
    RETURN NEXT is(settle(2, receipt('load-1', _intact => false)), standing(NULL, NULL));
    RETURN NEXT is_empty('SELECT * FROM tidemark.batch_results(2)');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
