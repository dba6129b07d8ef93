-- Storing connections and collections.
\ir setup.psql

CREATE FUNCTION store_orders(_changes jsonb, _reload jsonb = '[]') RETURNS text LANGUAGE sql AS $$
    SELECT change FROM tidemark.config_apply('[]', jsonb_build_array(collection_entry('orders', _changes)),
                                             jsonb_build_object('reload', _reload))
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
    RETURN NEXT is(tidemark.connection_describe('shop'),
                   '{"name": "shop", "type": "postgres", "label": "shop", "sealed": "CCCC"}');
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
    RETURN NEXT is(tidemark.run_adopt('north', 600000, '[]', '[]')->'collection'->>'sealed', 'BBBB');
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
    PERFORM tidemark.sealed_store('{"label": "x", "sealed": "CCCC"}');
    RETURN NEXT is(all_sealed(), '{AAAA,BBBB,BBBB,CCCC}');
    CREATE ROLE reader IN ROLE pg_read_all_data;
    SET LOCAL ROLE reader;
    RETURN NEXT is(all_sealed(), '{}');
    RESET ROLE;
END $$;

CREATE FUNCTION apply_only(_collections jsonb, _options jsonb) RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT concat_ws(' ', name, change) FROM tidemark.config_apply(
        jsonb_build_array(connection_entry('bank')), _collections, _options))
$$;

CREATE FUNCTION test_pruning_removes_all_that_the_file_lacks_with_its_secrets() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM committed_run(), store_orders('{"digest": "second", "sealed": "CCCC"}'), fail_run(planned_run());
    RETURN NEXT is(apply_only('[]', '{"prune": true}'),
                   '{orders removed,refunds removed,bank added,shop removed}');
    RETURN NEXT is(all_sealed(), '{AAAA}');
    RETURN NEXT is_empty('TABLE tidemark.run');
END $$;

CREATE FUNCTION test_a_running_collection_is_neither_pruned_nor_renamed() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queued_run();
    RETURN NEXT alike(refusal($q$SELECT apply_only('[]', '{"prune": true}')$q$), 'TM001 %');
    RETURN NEXT alike(refusal($q$SELECT tidemark.collection_rename('orders', 'sales')$q$), 'TM001 %');
END $$;

CREATE FUNCTION test_a_dry_run_tells_of_the_changes_and_makes_none() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    earlier text := everything();
BEGIN
    RETURN NEXT is(apply_only('[]', '{"prune": true, "dry_run": true}'),
                   '{orders removed,refunds removed,bank added,shop removed}');
    RETURN NEXT is(everything(), earlier);
END $$;

CREATE FUNCTION test_renaming_keeps_the_checkpoint_and_the_history() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    sales jsonb := '{"name": "sales", "renamed_from": "orders", "digest": "second"}';
BEGIN
    PERFORM committed_run();
    RETURN NEXT is(store_orders(sales), 'renamed');
    RETURN NEXT is(store_orders(sales), 'unchanged');
    RETURN NEXT results_eq('SELECT collection, value FROM tidemark.checkpoint', $q$VALUES ('sales', '{"at": 1}'::jsonb)$q$);
    RETURN NEXT is((run(1)).collection, 'sales');
    RETURN NEXT alike(refusal($q$SELECT store_orders('{}')$q$), 'TM003 | "sales" was once called "orders"%');
    RETURN NEXT alike(refusal($q$SELECT tidemark.collection_rename('sales', 'refunds')$q$), '%is already stored%');
END $$;

CREATE FUNCTION test_a_connection_changes_type_only_with_its_collections() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT alike(refusal($q$SELECT tidemark.config_apply(
        jsonb_build_array(connection_entry('shop', '{"type": "postgres"}')),
        jsonb_build_array(collection_entry('orders')), '{}')$q$), '%while the stored collection "refunds" uses it%');
END $$;

CREATE FUNCTION test_settings_under_another_key_are_still_unchanged() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.sealed_replace(jsonb_agg(jsonb_build_object('id', id, 'sealed', 'DDDD', 'digest', 'rekeyed')))
    FROM tidemark.sealed;
    RETURN NEXT is(all_sealed(), '{DDDD,DDDD,DDDD}');
    RETURN NEXT is(store_orders('{"digest": "rekeyed"}'), 'unchanged');
    RETURN NEXT is(tidemark.connection_store(connection_entry('shop', '{"digest": "rekeyed"}')), 'unchanged');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
