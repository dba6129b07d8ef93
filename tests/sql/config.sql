-- Storing connections and collections.
\ir setup.psql

CREATE FUNCTION store_orders(_changes jsonb, _reload jsonb = '[]') RETURNS text LANGUAGE sql AS $$
    SELECT change FROM tidemark.config_apply('[]', jsonb_build_array(collection_entry('orders', _changes)), _reload)
$$;

CREATE FUNCTION all_sealed() RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT encode(value, 'base64') FROM tidemark.sealed ORDER BY 1)
$$;

CREATE FUNCTION test_applying_says_what_became_of_each_entry() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT results_eq(
        $q$SELECT * FROM tidemark.config_apply(
            jsonb_build_array(connection_entry('shop', '{"digest": "second"}'), connection_entry('bank')),
            jsonb_build_array(collection_entry('orders'), collection_entry('refunds', '{"digest": "second"}'),
                              collection_entry('loans', '{"source": "bank"}')),
            '[]')$q$,
        $q$VALUES ('connection', 'shop', 'changed'), ('connection', 'bank', 'added'),
                  ('collection', 'orders', 'unchanged'), ('collection', 'refunds', 'changed'),
                  ('collection', 'loans', 'added')$q$);
    RETURN NEXT is(queued_run('loans'), 1::bigint, 'a new collection can run');
END $$;

CREATE FUNCTION test_the_same_settings_change_nothing() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    earlier text := everything();
BEGIN
    RETURN NEXT is(tidemark.connection_store(connection_entry('shop', '{"sealed": "CCCC"}')), 'unchanged');
    RETURN NEXT is(store_orders('{"sealed": "CCCC"}'), 'unchanged');
    RETURN NEXT is(everything(), earlier);
END $$;

CREATE FUNCTION test_a_changed_connection_leaves_no_old_credentials() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.connection_store(
        connection_entry('shop', '{"digest": "second", "type": "postgres", "concurrency": 2, "sealed": "CCCC"}'));
    RETURN NEXT is(tidemark.connection_describe('shop'), '{"name": "shop", "type": "postgres", "sealed": "CCCC"}');
    RETURN NEXT is((SELECT concurrency FROM tidemark.connection WHERE name = 'shop'), 2);
    RETURN NEXT is(all_sealed(), '{BBBB,BBBB,CCCC}');
END $$;

CREATE FUNCTION test_an_unknown_connection_has_no_description() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(tidemark.connection_describe('nothing'), NULL);
END $$;

CREATE FUNCTION test_old_settings_are_kept_only_for_the_runs_that_have_them() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    RETURN NEXT is(store_orders('{"digest": "second", "sealed": "CCCC"}'), 'changed');
    RETURN NEXT is(store_orders('{"digest": "third", "sealed": "DDDD"}'), 'changed');
    RETURN NEXT is(all_sealed(), '{AAAA,BBBB,BBBB,DDDD}');
    RETURN NEXT is(tidemark.run_adopt('north', 600000, '[]', false)->'collection'->>'sealed', 'BBBB');
END $$;

CREATE FUNCTION test_a_change_that_keeps_the_identity_keeps_the_checkpoint() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    RETURN NEXT is(store_orders('{"digest": "second", "stale_after": "90 seconds"}'), 'changed');
    RETURN NEXT is((SELECT stale_after FROM tidemark.collection WHERE name = 'orders'), '90 s');
    RETURN NEXT is((saved()).value, '{"at": 1}');
END $$;

CREATE FUNCTION test_a_new_identity_needs_a_reload_of_that_collection() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run();
    RETURN NEXT is(refusal($q$SELECT store_orders('{"identity": "second"}', '["refunds"]')$q$),
                   'TM003 | the source, key, watermark or target of "orders" changed, so its checkpoint is wrong'
                   ' | To read it again in full, add: --reload orders');
    RETURN NEXT is(store_orders('{"identity": "second"}', '["orders"]'), 'changed');
    RETURN NEXT is((saved()).value, NULL);
END $$;

CREATE FUNCTION test_a_new_identity_needs_no_reload_without_a_checkpoint() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fail_run(merged_run());
    RETURN NEXT is(store_orders('{"identity": "second"}'), 'changed');
    PERFORM settle(queued_run(), receipt('load-1'));
    RETURN NEXT is((saved()).value, NULL, 'the old pending checkpoint cannot come back');
END $$;

CREATE FUNCTION test_a_new_identity_is_refused_during_a_run() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    RETURN NEXT alike(refusal($q$SELECT store_orders('{"identity": "second"}', '["orders"]')$q$),
                      'TM001 | the lease on "orders" is held by north for run 1 | %');
END $$;

CREATE FUNCTION test_a_reader_of_the_schema_sees_no_sealed_row() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.sealed_store('CCCC');
    RETURN NEXT is(all_sealed(), '{AAAA,BBBB,BBBB,CCCC}');
    CREATE ROLE reader IN ROLE pg_read_all_data;
    SET LOCAL ROLE reader;
    RETURN NEXT is(all_sealed(), '{}');
    RESET ROLE;
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
