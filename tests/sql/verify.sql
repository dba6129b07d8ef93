-- Runs that only compare.
\ir setup.psql

CREATE FUNCTION verifying_run() RETURNS bigint LANGUAGE sql AS $$
    SELECT tidemark.run_start('orders', 'c1', 60000, '{"verification": {"limit": 5}, "full": true}')
$$;

CREATE FUNCTION test_only_the_last_pass_reads_from_the_checkpoint() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
BEGIN
    PERFORM committed_run();
    id := verifying_run();
    RETURN NEXT is(settle(id, receipt('load-1'))->'base', 'null');
    PERFORM tidemark.run_verify(id, token(id), '{"pass": "recent", "rows": 7}');
    RETURN NEXT ok(settle(id, receipt('load-1'))
                   @> '{"base": {"at": 1}, "plan": null, "verification": {"limit": 5, "pass": "recent", "rows": 7}}');
END $$;

CREATE FUNCTION test_it_moves_neither_the_checkpoint_nor_the_status() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
    standing CONSTANT text := $q$SELECT (s, t, saved())::text
                                 FROM tidemark.status s JOIN tidemark.tally t USING (collection)
                                 WHERE collection = 'orders'$q$;
    before text;
BEGIN
    PERFORM committed_run();
    EXECUTE standing INTO before;
    id := verifying_run();
    PERFORM tidemark.run_verify(id, token(id), '{"tables": []}');
    RETURN NEXT is((run(id)).state, 'succeeded');
    RETURN NEXT is((lease()).holder, NULL);
    PERFORM fail_run(verifying_run());
    RETURN NEXT results_eq(standing, ARRAY[before]);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
