-- Claiming batches, and collecting their results.
\ir setup.psql

CREATE FUNCTION put_back(_batch integer, _attempt integer, _error text, _delay_ms integer = 0) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.batch_release(1, token(1), _batch, _attempt, _error, _delay_ms)
$$;

CREATE FUNCTION test_batches_are_claimed_in_order_and_once() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    RETURN NEXT is(claim(1), '{"batch": 1, "attempt": 1, "failures": 0, "spec": "a"}');
    RETURN NEXT is(claim(1), '{"batch": 2, "attempt": 1, "failures": 0, "spec": "b"}');
    RETURN NEXT is(claim(1), NULL);
END $$;

CREATE FUNCTION test_all_done_means_none_waiting_and_none_reading() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM read_one(1);
    RETURN NEXT is(tidemark.batch_all_done(1), false, 'one waiting');
    PERFORM claim(1);
    RETURN NEXT is(tidemark.batch_all_done(1), false, 'one reading');
    PERFORM collect(1, 2, 1);
    RETURN NEXT is(tidemark.batch_all_done(1), true);
END $$;

CREATE FUNCTION test_a_batch_read_again_overwrites_its_one_result() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM read_one(1);
    PERFORM tidemark.run_plan(1, token(1), 'load-1', '{}', '["a", "b"]');
    PERFORM claim(1, 'w2');
    RETURN NEXT ok(collect(1, 1, 2, _rows => 7));
    RETURN NEXT results_eq('SELECT batch, attempt, rows_read, worker, accumulator FROM tidemark.read_batch_result',
                           $q$VALUES (1, 2, 7::bigint, 'w2', '{"state": {"rows": 7}}'::jsonb)$q$);
    RETURN NEXT is((run(1)).rows_read, 7::bigint, 'the first reading no longer counts');
END $$;

CREATE FUNCTION test_a_replaced_attempt_is_refused() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    earlier text;
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), put_back(1, 1, 'timed out');
    RETURN NEXT is(collect(1, 1, 1), false, 'while the batch waits');
    PERFORM claim(1, 'w2');
    earlier := everything();
    RETURN NEXT is(collect(1, 1, 1, _added => '["c"]'), false, 'while its successor reads');
    PERFORM put_back(1, 1, 'timed out');
    RETURN NEXT is(everything(), earlier, 'neither its result nor its failure leaves a trace');
    RETURN NEXT ok(collect(1, 1, 2, _rows => 7));
    RETURN NEXT results_eq('SELECT attempt, rows_read FROM tidemark.read_batch_result', 'VALUES (2, 7::bigint)');
END $$;

CREATE FUNCTION test_a_finished_batch_ignores_further_reports() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    earlier text;
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), collect(1, 1, 1, _added => '["c"]');
    earlier := everything();
    RETURN NEXT is(collect(1, 1, 1, _added => '["c"]'), false);
    PERFORM put_back(1, 1, 'timed out');
    RETURN NEXT is(everything(), earlier);
END $$;

CREATE FUNCTION test_added_batches_follow_their_parent_in_the_results() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), claim(1);
    PERFORM collect(1, 2, 1, _added => '["b1"]'), collect(1, 1, 1, _added => '["a1", "a2"]');
    PERFORM claim(1), claim(1), claim(1);
    PERFORM collect(1, 5, 1), collect(1, 4, 1, _added => '["a1x"]'), collect(1, 3, 1), read_one(1);
    RETURN NEXT is(ARRAY(SELECT (batch(1, r.batch)).spec->>0 FROM tidemark.batch_results(1) r),
                   '{a,a1,a1x,a2,b,b1}');
    RETURN NEXT is((run(1)).rows_read, 60::bigint);
END $$;

CREATE FUNCTION test_a_failure_counts_and_backs_off() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), put_back(1, 1, 'timed out', 600000);
    RETURN NEXT is(claim(1)->'batch', '2', 'a later batch goes first');
    RETURN NEXT is(claim(1), NULL);
    UPDATE tidemark.batch SET not_before = not_before - interval '10 min';
    RETURN NEXT is(claim(1), '{"batch": 1, "attempt": 2, "failures": 1, "spec": "a"}');
END $$;

CREATE FUNCTION test_a_release_with_no_error_is_no_failure() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), put_back(1, 1, 'timed out'), claim(1), put_back(1, 2, NULL);
    RETURN NEXT is((batch(1, 1)).error, 'timed out');
    RETURN NEXT is(claim(1), '{"batch": 1, "attempt": 3, "failures": 1, "spec": "a"}');
END $$;

CREATE FUNCTION attempts(_batch integer) RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT concat_ws(' ', a->>'attempt', a->>'worker', a->>'outcome', a->>'error')
                 FROM batch(1, _batch) b, unnest(tidemark.batch_describe_attempt(b) || b.earlier) a)
$$;

CREATE FUNCTION test_each_attempt_is_kept_with_its_worker_and_outcome() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), put_back(1, 1, 'timed out'), claim(1, 'w2'), put_back(1, 2, NULL), claim(1);
    PERFORM expire_leases(), adopt('south'), claim(1, 'w3');
    RETURN NEXT is(attempts(1), '{4 w3 reading, 3 w1 interrupted, 2 w2 busy, 1 w1 failed timed out}');
    RETURN NEXT is((batch(1, 1)).ended_at, NULL);
    PERFORM collect(1, 1, 4);
    RETURN NEXT is((attempts(1))[1], '4 w3 done');
    RETURN NEXT ok((batch(1, 1)).started_at < (batch(1, 1)).ended_at);
END $$;

CREATE FUNCTION test_an_attempt_that_meets_a_rate_limit_is_throttled() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), claim(1), tidemark.budget_throttle('shop', 600000);
    PERFORM put_back(1, 1, NULL), collect(1, 2, 1, _remainder => '"rest"');
    RETURN NEXT is(attempts(1), '{1 w1 throttled}', 'with nothing read');
    RETURN NEXT is(attempts(2), '{1 w1 throttled}', 'with a remainder');
END $$;

CREATE FUNCTION test_a_remainder_alone_is_no_sign_of_throttling() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM claim(planned_run()), collect(1, 1, 1, _remainder => '"rest"');
    RETURN NEXT is(attempts(1), '{1 w1 done}');
END $$;

CREATE FUNCTION test_only_the_latest_attempts_are_kept() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM claim(1), put_back(1, n, NULL) FROM generate_series(1, 30) n;
    RETURN NEXT is(attempts(1), ARRAY(SELECT n || ' w1 busy' FROM generate_series(30, 10, -1) n));
END $$;

CREATE FUNCTION test_the_limit_of_a_connection_spans_its_collections() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.connection SET concurrency = 2 WHERE name = 'shop';
    PERFORM planned_run(), planned_run('refunds');
    PERFORM claim(1), claim(2);
    RETURN NEXT is(claim(1), NULL);
    RETURN NEXT is(claim(2), NULL);
    PERFORM collect(1, 1, 1);
    RETURN NEXT is(claim(1)->'batch', '2', 'a result frees a place');
END $$;

CREATE FUNCTION test_an_expired_run_does_not_use_up_its_connection() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.connection SET concurrency = 1 WHERE name = 'shop';
    PERFORM claim(planned_run());
    PERFORM expire_leases();
    RETURN NEXT is(claim(planned_run('refunds'))->'batch', '1');
END $$;

CREATE FUNCTION test_a_full_connection_holds_up_no_other() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.connection SET concurrency = 1 WHERE name = 'shop';
    PERFORM tidemark.collection_store(collection_entry('copy', '{"source": "local"}'), false);
    PERFORM claim(planned_run()), planned_run('copy');
    RETURN NEXT is(claim(2)->'batch', '1');
    RETURN NEXT is(claim(2)->'batch', '2', 'local has no limit');
END $$;

CREATE FUNCTION test_a_place_that_comes_free_goes_to_the_run_that_waited() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.connection SET concurrency = 1 WHERE name = 'shop';
    PERFORM claim(planned_run());
    RETURN NEXT is(claim(planned_run('refunds')), NULL);
    PERFORM collect(1, 1, 1);
    RETURN NEXT is(claim(1), NULL);
    RETURN NEXT isnt(claim(2), NULL);
    PERFORM collect(2, 1, 1);
    RETURN NEXT is(claim(2), NULL, 'and back again');
    UPDATE tidemark.run SET priority = 1 WHERE id = 2;
    RETURN NEXT isnt(claim(2), NULL, 'unless it has a lower priority');
END $$;

CREATE FUNCTION test_a_run_that_always_asks_for_more_gets_only_its_turn() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.connection SET concurrency = 1 WHERE name = 'shop';
    PERFORM claim(planned_run());
    RETURN NEXT is(claim(1), NULL, 'the run that has the place is refused a second one');
    RETURN NEXT is(claim(planned_run('refunds')), NULL);
    UPDATE tidemark.run SET crowded_until = now() + interval '1 h';

    PERFORM collect(1, 1, 1);
    RETURN NEXT is(claim(1)->'batch', '2', 'it goes on while its turn lasts');

    UPDATE tidemark.lease SET crowded_since = crowded_since - interval '1 min' WHERE run_id = 2;
    RETURN NEXT is(claim(2), NULL, 'asking again does not restart the wait');
    RETURN NEXT is(claim(1), NULL);
    PERFORM tidemark.batch_release(1, token(1), 2, 1, NULL, 0);
    RETURN NEXT is(claim(1), NULL, 'the free place is kept, though the first run asks first');
    RETURN NEXT is(claim(2)->'batch', '1');

    RETURN NEXT is(claim(2), NULL);
    UPDATE tidemark.lease SET crowded_since = crowded_since - interval '30 s' WHERE run_id = 1;
    PERFORM collect(2, 1, 1);
    RETURN NEXT is(claim(2), NULL, 'getting a place restarts the wait');
    RETURN NEXT is(claim(1)->'batch', '2');
END $$;

CREATE FUNCTION test_no_place_is_kept_for_a_run_that_has_stopped_asking() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.connection SET concurrency = 1 WHERE name = 'shop';
    PERFORM claim(planned_run()), claim(planned_run('refunds')), collect(1, 1, 1);
    UPDATE tidemark.run SET crowded_until = now() - interval '1 s' WHERE id = 2;
    RETURN NEXT isnt(claim(1), NULL);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
