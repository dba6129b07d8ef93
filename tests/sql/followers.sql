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

SELECT * FROM runtests('test'::name);
ROLLBACK;
