-- The invariants that hold even against a direct write.
\ir setup.psql

CREATE TABLE breach (name text, statement text);
INSERT INTO breach VALUES
    ('installation_is_one_row', 'INSERT INTO tidemark.installation (one) VALUES (false)'),
    ('connection_concurrency_is_positive', 'UPDATE tidemark.connection SET concurrency = 0'),
    ('only_local_has_no_settings', 'UPDATE tidemark.connection SET sealed_id = NULL'),
    ('collection_keeps_a_run', 'UPDATE tidemark.collection SET keep_runs = 0'),
    ('pause_has_a_known_reason', $$UPDATE tidemark.collection SET paused_for = 'lunch'$$),
    ('deletes_is_known', $$UPDATE tidemark.collection SET deletes = 'sometimes'$$),
    ('alert_event_is_known', $$INSERT INTO tidemark.alert (collection, event, detail) VALUES ('orders', 'x', '{}')$$),
    ('run_state_is_known', $$UPDATE tidemark.run SET state = 'paused', finished_at = now()$$),
    ('run_ends_with_a_time', $$UPDATE tidemark.run SET state = 'cancelled'$$),
    ('run_ends_with_a_time', 'UPDATE tidemark.run SET finished_at = now()'),
    ('run_fails_with_a_reason', $$UPDATE tidemark.run SET state = 'failed', finished_at = now()$$),
    ('run_plans_before_it_publishes', 'UPDATE tidemark.run SET plan = NULL'),
    ('run_accounts_for_every_row', $$INSERT INTO tidemark.run_table VALUES (1, 't', 9, 1, 1, 1, 1, 1, 4)$$),
    ('lease_is_held_or_free', 'UPDATE tidemark.lease SET expires_at = NULL'),
    ('announcing_has_a_known_rule', $$UPDATE tidemark.collection SET announces = 'some'$$),
    ('batch_state_is_known', $$UPDATE tidemark.batch SET state = 'lost'$$),
    ('checkpoint_is_an_object', $$SELECT tidemark.checkpoint_set('refunds', '[1]')$$);

CREATE FUNCTION test_every_check_is_tried_here() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT set_eq('SELECT name FROM breach',
                       $q$SELECT conname::text FROM pg_constraint
                          WHERE connamespace = 'tidemark'::regnamespace AND contype = 'c'$q$);
END $$;

CREATE FUNCTION test_each_check_refuses_its_breach() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM merged_run();
    RETURN QUERY SELECT alike(refusal(statement), format('23514 | %% violates check constraint "%s"', name), name)
                 FROM breach;
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
