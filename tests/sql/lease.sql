-- Leases, the fence, and taking over.
\ir setup.psql

-- One call of each function that takes a token, on run 1.
CREATE TABLE fenced (name text, further_arguments text);
INSERT INTO fenced VALUES
    ('lease_require', ''),
    ('lease_advance', ''),
    ('batch_claim', $$, 'w1'$$),
    ('batch_collect', $$, 1, 1, 10, '{}', '["c"]', NULL$$),
    ('batch_release', $$, 1, 1, 'lost', 0$$),
    ('run_settle', $$, '{}', true$$),
    ('run_plan', $$, 'other', '{}', '["c"]'$$),
    ('run_merge', $$, '{}', '[]', false$$),
    ('run_backfill', $$, 'refunds'$$),
    ('run_expire', $$, 'It has expired.'$$),
    ('run_verify', $$, '{}'$$),
    ('table_set_resolve_doubts', $$, '{}'$$),
    ('table_set_match', $$, '{}'$$),
    ('table_set_store', $$, '[]'$$),
    ('table_set_describe', $$, '[]'$$),
    ('table_set_record', $$, 1, '[]'$$),
    ('set_status_record_failures', $$, '{}'$$),
    ('table_runs_queue', $$, '[]'$$),
    ('table_runs_advance', ', 1'),
    ('replication_slot_note', $$, 1, 'slot', 'preparing'$$),
    ('run_commit', $$, counts(0)$$),
    ('run_end', ', NULL');

CREATE FUNCTION is_fenced_off(_token bigint) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    earlier text := everything();
BEGIN
    RETURN QUERY SELECT is(refusal(format('SELECT tidemark.%s(1, %L%s)', name, _token, further_arguments)),
                           'TM002 | the lease for run 1 has passed on', name)
                 FROM fenced;
    RETURN NEXT is(everything(), earlier, 'nothing has changed');
END $$;

CREATE FUNCTION test_every_function_with_a_token_is_tried_here() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT set_eq('SELECT name FROM fenced',
                       $q$SELECT proname::text FROM pg_proc
                          WHERE pronamespace = 'tidemark'::regnamespace AND proargnames @> '{_run,_token}'$q$);
END $$;

CREATE FUNCTION test_adoption_fences_off_the_old_holder() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    stale bigint := token(planned_run());
BEGIN
    PERFORM claim(1);
    PERFORM expire_leases();
    PERFORM adopt('south');
    PERFORM claim(1);
    RETURN QUERY SELECT is_fenced_off(stale);
END $$;

CREATE FUNCTION test_a_new_run_fences_off_the_old_holder() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    stale bigint := token(merged_run());
BEGIN
    PERFORM expire_leases();
    PERFORM queued_run();
    RETURN QUERY SELECT is_fenced_off(stale);
    RETURN QUERY SELECT is_fenced_off(token(2));
END $$;

CREATE FUNCTION test_advancing_fences_off_the_holders_own_tasks() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    stale bigint := token(planned_run());
    fresh bigint := tidemark.lease_advance(1, stale);
BEGIN
    RETURN NEXT is(token(1), fresh);
    RETURN QUERY SELECT is_fenced_off(stale);
END $$;

CREATE FUNCTION test_a_released_lease_fences_off_its_last_token() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    RETURN QUERY SELECT is_fenced_off((lease()).token);
END $$;

CREATE FUNCTION test_a_null_token_is_refused() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    RETURN QUERY SELECT is_fenced_off(NULL);
END $$;

CREATE FUNCTION test_tokens_grow_even_when_the_clock_is_behind() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.lease SET token = 9000000000000000;
    RETURN NEXT is(token(queued_run()), 9000000000000001, 'a start');
    RETURN NEXT is(tidemark.lease_advance(1, token(1)), 9000000000000002, 'an advance');
    PERFORM adopt('north');
    RETURN NEXT is(token(1), 9000000000000003, 'an adoption');
    PERFORM tidemark.lease_release('orders');
    RETURN NEXT is(tidemark.lease_grant('orders', 1, 'south', 1000), 9000000000000004, 'a grant after a release');
END $$;

CREATE FUNCTION test_tokens_catch_up_with_the_clock_after_a_restore() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT cmp_ok(tidemark.lease_next_token(7), '>=', floor(extract(epoch FROM now()) * 1000)::bigint);
END $$;

CREATE FUNCTION test_a_held_lease_rejects_a_second_run() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    RETURN NEXT is(refusal('SELECT queued_run()'),
                   'TM001 | the lease on "orders" is held by north for run 1'
                   ' | Wait for that run, or stop it with: tidemark cancel 1');
    RETURN NEXT is(queued_run('refunds'), 2::bigint, 'another collection is free to run');
END $$;

CREATE FUNCTION test_an_unknown_collection_has_no_lease() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(refusal($q$SELECT tidemark.lease_require_free('nothing')$q$),
                   'TM003 | there is no collection "nothing" | Store it with tidemark apply.');
END $$;

CREATE FUNCTION test_a_late_holder_goes_on_until_someone_takes_over() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM expire_leases();
    RETURN NEXT ok(read_one(1));
END $$;

CREATE FUNCTION test_renewal_extends_only_the_holders_leases() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run(), tidemark.run_start('refunds', 'south', 600000, '{}');
    PERFORM tidemark.run_cancel(1, 'south', 600000);
    PERFORM expire_leases();
    RETURN NEXT results_eq($q$SELECT * FROM tidemark.lease_renew('north', 600000)$q$, 'VALUES (1::bigint, true)');
    RETURN NEXT is(adopt('west'), '{2}', 'only the other lease is still expired');
    RETURN NEXT is_empty($q$SELECT * FROM tidemark.lease_renew('south', 600000)$q$, 'a lost lease stays lost');
END $$;

CREATE FUNCTION test_only_expired_leases_of_others_are_adopted() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run(), queued_run('refunds');
    RETURN NEXT is(adopt('south'), '{}', 'not while they are held');
    PERFORM expire_leases();
    RETURN NEXT is(adopt('south', _orphans => '[]'), '{}', 'not unless asked');
    RETURN NEXT is(adopt('south'), '{1,2}');
    RETURN NEXT is((lease()).holder, 'south');
    RETURN NEXT is(adopt('west'), '{}', 'not twice');
END $$;

CREATE FUNCTION test_a_holder_adopts_the_runs_that_it_is_not_driving() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run(), queued_run('refunds');
    RETURN NEXT is(adopt('north', '[1]', '[]'), '{2}');
END $$;

CREATE FUNCTION test_adoption_voids_attempts_in_flight_and_keeps_results() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    PERFORM read_one(1), claim(1);
    PERFORM expire_leases();
    PERFORM adopt('south');
    RETURN NEXT is(batch_states(1), '{done,waiting}');
    RETURN NEXT is(collect(1, 2, 1), false);
    RETURN NEXT is(claim(1), '{"batch": 2, "attempt": 2, "failures": 0, "spec": "b"}');
END $$;

CREATE FUNCTION test_adoption_hands_over_all_that_a_coordinator_needs() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    adopted jsonb;
BEGIN
    PERFORM merged_run();
    adopted := tidemark.run_adopt('north', 600000, '[]', '[]');
    RETURN NEXT is(adopted, jsonb_build_object(
        'run', 1, 'token', token(1), 'installation', (SELECT id FROM tidemark.installation), 'load', 'load-1',
        'collection', '{"name": "orders", "first_name": "orders", "label": "orders", "sealed": "BBBB"}'::jsonb,
        'source', '{"name": "shop", "type": "rest", "label": "shop", "sealed": "AAAA"}'::jsonb,
        'source_version', (SELECT sealed_id FROM tidemark.connection WHERE name = 'shop'),
        'target', '{"name": "local", "type": "postgres"}'::jsonb,
        'allow_shrink', false, 'range', null, 'identity', 'first',
        'cancel_requested', false, 'in_doubt', true, 'continuous', false, 'sink', NULL));
END $$;

CREATE FUNCTION test_a_run_that_is_handed_over_is_not_displaced() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run(), queued_run('refunds'), tidemark.coordinator_enlist('south', 600000);
    PERFORM tidemark.lease_surrender('north', '[2]');
    RETURN NEXT alike(refusal('SELECT queued_run()'), 'TM001 %');
    RETURN NEXT is(adopt('west', _orphans => '[2]'), '{}');
    RETURN NEXT is(adopt('south', _orphans => '[1]'), '{1}');
END $$;

CREATE FUNCTION test_a_coordinator_is_listed_until_it_leaves_or_expires() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(tidemark.coordinator_enlist('north', 600000), false);
    RETURN NEXT is(tidemark.coordinator_enlist('south', 600000), true);
    PERFORM tidemark.coordinator_enlist('north', 0);
    RETURN NEXT is(tidemark.coordinator_enlist('south', 600000), false);
    UPDATE tidemark.coordinator SET expires_at = now() - interval '1 s';
    RETURN NEXT is(tidemark.coordinator_enlist('north', 0), false);
    RETURN NEXT is_empty('TABLE tidemark.coordinator');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
