-- A run from its start to its end, and retrying it.
\ir setup.psql

CREATE FUNCTION test_a_run_starts_queued_with_its_options() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.run_start('orders', 'north', 600000, '{"full": true, "allow_shrink": true}');
    RETURN NEXT results_eq('SELECT state, full_read, allow_shrink, source, target, identity FROM run(1)',
                           $q$VALUES ('queued', true, true, 'shop', 'local', 'first')$q$);
    RETURN NEXT results_eq('SELECT holder, run_id FROM lease()', $q$VALUES ('north', 1::bigint)$q$);
END $$;

CREATE FUNCTION test_merging_refuses_unfinished_batches() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    merging text := $q$SELECT tidemark.run_merge(1, token(1), '{"at": 1}', '["Merged."]', false)$q$;
BEGIN
    PERFORM read_one(planned_run());
    RETURN NEXT is(refusal(merging), 'P0001 | run 1 has unfinished batches', 'one waiting');
    PERFORM claim(1);
    RETURN NEXT is(refusal(merging), 'P0001 | run 1 has unfinished batches', 'one reading');
    PERFORM collect(1, 2, 1);
    RETURN NEXT is(refusal(merging), NULL);
    RETURN NEXT is((run(1)).pending, '{"at": 1}');
    RETURN NEXT is((run(1)).notices, '{Merged.}');
    RETURN NEXT is((saved()).value, NULL, 'the checkpoint waits for the commit');
END $$;

CREATE FUNCTION test_a_commit_moves_the_checkpoint_and_frees_the_lease() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM merged_run();
    PERFORM tidemark.run_commit(1, token(1),
                                '{"tables": [{"table": "t", "added": 0, "written": 12, "unchanged": 5, "skipped": 0,
                                              "superseded": 3, "rejected": 0, "deleted": 4}]}');
    RETURN NEXT results_eq('SELECT state, rows_read, rows_written, rows_unchanged, rows_superseded, rows_deleted
                            FROM run(1)',
                           $q$VALUES ('succeeded', 20::int8, 12::int8, 5::int8, 3::int8, 4::int8)$q$);
    RETURN NEXT results_eq('SELECT value, run_id, load FROM saved()',
                           $q$VALUES ('{"at": 1}'::jsonb, 1::bigint, 'load-1')$q$);
    RETURN NEXT is((run(1)).pending, NULL);
    RETURN NEXT is((lease()).holder, NULL);
END $$;

CREATE FUNCTION test_nothing_lands_before_the_merge() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run();
    RETURN NEXT is(refusal('SELECT tidemark.run_land(1, counts(0))'), 'P0001 | run 1 has no pending checkpoint');
END $$;

CREATE FUNCTION test_a_commit_that_loses_a_row_is_refused() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM merged_run();
    RETURN NEXT is(refusal('SELECT tidemark.run_commit(1, token(1), counts(19))'),
                   '23514 | new row for relation "run_table" violates check constraint "run_accounts_for_every_row"');
END $$;

CREATE FUNCTION test_a_plan_with_no_batches_can_succeed() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM settle(queued_run(), '{}');
    PERFORM tidemark.run_plan(1, token(1), 'load-1', '{}', '[]');
    PERFORM tidemark.run_merge(1, token(1), '{}', '[]', false);
    PERFORM tidemark.run_commit(1, token(1), counts(0));
    RETURN NEXT is((run(1)).state, 'succeeded');
END $$;

CREATE FUNCTION test_a_new_plan_replaces_batches_and_keeps_counting_attempts() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM read_one(planned_run());
    PERFORM tidemark.run_forget_plan(1);
    PERFORM tidemark.run_plan(1, token(1), 'again', '{"notices": ["Planned."]}', '["z"]');
    RETURN NEXT is(batch_states(1), '{waiting}');
    RETURN NEXT is(claim(1), '{"batch": 1, "attempt": 2, "failures": 0, "spec": "z"}');
    RETURN NEXT is((run(1)).notices, '{Planned.}');
END $$;

CREATE FUNCTION test_a_notice_is_kept_once() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    PERFORM tidemark.run_add_notices(1, '["One.", "Two."]');
    PERFORM tidemark.run_add_notices(1, '["Two.", "Three."]'), tidemark.run_add_notices(1, NULL);
    RETURN NEXT is((run(1)).notices, '{One.,Two.,Three.}');
END $$;

CREATE FUNCTION test_failing_keeps_the_checkpoint_and_the_finished_batches() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), planned_run();
    PERFORM read_one(2), claim(2);
    PERFORM tidemark.run_end(2, token(2), '{"class": "config", "setting": "table", "message": "is missing"}');
    RETURN NEXT results_eq('SELECT state, error, error_class, error_setting FROM run(2)',
                           $q$VALUES ('failed', 'table is missing', 'config', 'table')$q$);
    RETURN NEXT is(batch_states(2), '{done,waiting}');
    RETURN NEXT is((saved()).value, '{"at": 1}');
    RETURN NEXT is((lease()).holder, NULL);
END $$;

CREATE FUNCTION test_ending_with_no_error_cancels() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    PERFORM tidemark.run_end(1, token(1), NULL);
    RETURN NEXT results_eq('SELECT state, error FROM run(1)', $q$VALUES ('cancelled', NULL)$q$);
END $$;

CREATE FUNCTION test_ending_also_fails_the_run_whose_lease_was_taken() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM planned_run(), expire_leases();
    PERFORM fail_run(queued_run());
    RETURN NEXT is((run(1)).error, 'its coordinator stopped, and its lease expired');
    RETURN NEXT is((run(2)).error, 'the source is down');
END $$;

CREATE FUNCTION test_abandoning_spares_one_run_and_other_collections() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run(), expire_leases(), queued_run(), queued_run('refunds');
    PERFORM tidemark.run_abandon('orders', 2);
    RETURN NEXT is(ARRAY(SELECT state FROM tidemark.run ORDER BY id), '{failed,queued,queued}');
END $$;

CREATE FUNCTION test_a_run_that_ends_in_doubt_says_so_once() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    doubt text[] := ARRAY['The target could not be asked whether this run landed. The next run or retry finds out.'];
BEGIN
    PERFORM fail_run(merged_run());
    RETURN NEXT is((run(1)).pending, '{"at": 1}');
    RETURN NEXT is(tidemark.run_describe(run(1))->'notices', to_jsonb(doubt));
    PERFORM fail_run(retry(1));
    RETURN NEXT is(tidemark.run_describe(run(1))->'notices', to_jsonb(doubt), 'also after a retry that could not ask either');
END $$;

CREATE FUNCTION test_cancelling_asks_a_live_holder_and_replaces_a_dead_one() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    held bigint := token(queued_run());
BEGIN
    PERFORM tidemark.run_cancel(1, 'south', 600000);
    RETURN NEXT ok((run(1)).cancel_requested);
    RETURN NEXT is(token(1), held);
    PERFORM expire_leases();
    PERFORM tidemark.run_cancel(1, 'south', 600000);
    RETURN NEXT is((lease()).holder, 'south');
    RETURN NEXT cmp_ok(token(1), '>', held);
END $$;

CREATE FUNCTION test_cancelling_a_finished_run_changes_nothing() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    earlier text;
BEGIN
    PERFORM committed_run();
    earlier := everything();
    PERFORM tidemark.run_cancel(1, 'south', 600000);
    RETURN NEXT is(everything(), earlier);
END $$;

CREATE FUNCTION test_an_unknown_run_is_refused() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    unknown text := 'TM003 | there is no run 9 | List them with tidemark runs.';
BEGIN
    RETURN NEXT is(refusal('SELECT tidemark.run_lock(9)'), unknown);
    RETURN NEXT is(refusal('SELECT retry(9)'), unknown);
    RETURN NEXT is(refusal($q$SELECT tidemark.run_cancel(9, 'north', 1)$q$), unknown);
END $$;

CREATE FUNCTION test_a_retry_reads_only_the_rest_with_a_fresh_budget() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM read_one(planned_run()), claim(1);
    PERFORM tidemark.batch_release(1, token(1), 2, 1, 'timed out', 600000);
    PERFORM tidemark.run_cancel(1, 'north', 600000), fail_run(1);
    PERFORM tidemark.run_retry(1, 'south', 600000, true);
    RETURN NEXT results_eq('SELECT state, error, cancel_requested, allow_shrink, rows_read FROM run(1)',
                           $q$VALUES ('queued', NULL, false, true, 10::bigint)$q$);
    RETURN NEXT is(settle(1, '{}')->'plan', '{"format": "json"}');
    RETURN NEXT is(claim(1), '{"batch": 2, "attempt": 2, "failures": 0, "spec": "b"}');
    RETURN NEXT is(claim(1), NULL);
END $$;

CREATE FUNCTION test_a_retry_names_its_obstacle() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    hint text := ' | Start a new one with: tidemark run orders';
BEGIN
    PERFORM committed_run(), fail_run(queued_run()), queued_run();
    RETURN NEXT alike(refusal('SELECT retry(3)'), 'TM001 | the lease on "orders" is held by north for run 3 | %');
    PERFORM fail_run(3);
    PERFORM tidemark.collection_store(collection_entry('orders', '{"identity": "second"}'), true);
    RETURN NEXT is(refusal('SELECT retry(1)'), 'TM003 | run 1 cannot be retried: it has succeeded' || hint);
    RETURN NEXT is(refusal('SELECT retry(2)'),
                   'TM003 | run 2 cannot be retried: a later run has taken its place' || hint);
    RETURN NEXT is(refusal('SELECT retry(3)'), 'TM003 | run 3 cannot be retried: its collection has changed' || hint);
END $$;

CREATE FUNCTION test_a_description_has_progress_and_no_internals() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM read_one(planned_run()), claim(1);
    PERFORM tidemark.batch_release(1, token(1), 2, 1, 'timed out', 0), fail_run(1);
    UPDATE tidemark.run SET created_at = finished_at - interval '1.5 s';
    RETURN NEXT is(tidemark.run_describe(run(1)) - '{created_at,started_at,planned_at,finished_at}'::text[], '{
        "run": 1, "collection": "orders", "source": "shop", "target": "local", "state": "failed", "elapsed_ms": 1500,
        "error": "the source is down", "error_class": "transient", "error_setting": null, "notices": [],
        "full_read": false, "allow_shrink": false, "cancel_requested": false, "sink": null,
        "verification": null, "set_run": null, "tables_covered": null, "tables_unchanged": null, "tables_done": null,
        "priority": 0, "request_id": null, "scheduled_for": null,
        "batches": 2, "batches_done": 1, "batches_retrying": 1, "range": null, "is_cut": false, "next_runs": [],
          "is_continuous": false, "is_routine": false,
          "tables": [], "is_summoning": false,
          "after_expiry": false, "throttled_until": null,
        "rows_read": 10, "rows_written": 0, "rows_unchanged": 0, "rows_skipped": 0, "rows_superseded": 0,
        "rows_rejected": 0, "rows_deleted": 0}');
END $$;

CREATE FUNCTION test_the_same_request_gives_the_same_run_ended_or_not() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(tidemark.run_start('orders', 'north', 600000, '{"id": "a"}'), 1::bigint);
    RETURN NEXT is(tidemark.run_start('orders', 'south', 600000, '{"id": "a"}'), 1::bigint);
    PERFORM fail_run(1);
    RETURN NEXT is(tidemark.run_start('orders', 'north', 600000, '{"id": "a"}'), 1::bigint);
    RETURN NEXT is(tidemark.run_start('refunds', 'north', 600000, '{"id": "a"}'), 2::bigint);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
