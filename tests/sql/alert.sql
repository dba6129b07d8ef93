-- Alerts for webhooks.
\ir setup.psql

CREATE FUNCTION watch_orders() RETURNS void LANGUAGE sql AS $$
    UPDATE tidemark.collection SET has_webhook = true WHERE name = 'orders'
$$;

CREATE FUNCTION events() RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT event FROM tidemark.alert ORDER BY id)
$$;

CREATE FUNCTION claimed() RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT a->'body'->>'event' FROM tidemark.alert_claim(10, 600000) a)
$$;

CREATE FUNCTION test_only_a_change_of_health_is_told() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM watch_orders(), committed_run(), fail_run(queued_run()), fail_run(queued_run());
    PERFORM committed_run(), committed_run(), fail_run(queued_run('refunds'));
    RETURN NEXT is(events(), '{failed,recovered}');
    RETURN NEXT is((SELECT detail - 'complete_to' FROM tidemark.alert WHERE event = 'failed'),
                   '{"run": 2, "error": "the source is down"}');
END $$;

CREATE FUNCTION test_every_alert_gives_a_summary_in_place_of_its_error() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    failing bigint := queued_run();
BEGIN
    PERFORM watch_orders(), tidemark.alert_set_summary(failing, 'a value is not valid');
    PERFORM fail_run(failing);
    UPDATE tidemark.collection SET stale_after = '1 h', created_at = now() - interval '2 h';
    PERFORM claimed();

    RETURN NEXT is(events(), '{failed,stale}');
    RETURN NEXT is(ARRAY(SELECT DISTINCT detail->>'error' FROM tidemark.alert),
                   ARRAY['a value is not valid. For the full error, which may quote rows, run: tidemark status']);
    RETURN NEXT is((SELECT error FROM tidemark.run WHERE id = failing), 'the source is down');
END $$;

CREATE FUNCTION test_staleness_is_found_by_whoever_looks() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM watch_orders();
    UPDATE tidemark.collection SET stale_after = '1 h', created_at = now() - interval '2 h';
    RETURN NEXT is(claimed(), '{stale}');
    RETURN NEXT is(claimed(), '{}');
    PERFORM committed_run();
    RETURN NEXT is(events(), '{stale,recovered}');
END $$;

CREATE FUNCTION test_alerts_go_in_order_until_accepted_or_a_day_old() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM watch_orders(), fail_run(queued_run()), committed_run();
    RETURN NEXT is(claimed(), '{failed}');
    RETURN NEXT is(claimed(), '{}');
    PERFORM tidemark.alert_finish(min(id), 'HTTP 500', 0) FROM tidemark.alert;
    RETURN NEXT is(claimed(), '{failed}');
    PERFORM tidemark.alert_finish(min(id), NULL, 0) FROM tidemark.alert;
    RETURN NEXT is(claimed(), '{recovered}');
    UPDATE tidemark.alert SET raised_at = now() - interval '25 h', error = 'HTTP 500';
    PERFORM claimed();
    RETURN NEXT is(events(), '{}');
END $$;

CREATE FUNCTION fail_on_shop(_collection text) RETURNS void LANGUAGE sql AS $$
    SELECT tidemark.alert_blame_connection(id, 'shop'), fail_run(id) FROM queued_run(_collection) id
$$;

CREATE FUNCTION test_an_outage_is_told_once_and_what_outlasts_it_again() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET has_webhook = true, webhook_id = 'chat';
    PERFORM fail_on_shop('refunds'), fail_on_shop('orders'), fail_on_shop('refunds');
    RETURN NEXT is(events(), '{failed}');
    PERFORM committed_run();
    RETURN NEXT is(events(), '{failed,recovered}');
    RETURN NEXT set_eq('SELECT collection FROM tidemark.alert', '{refunds}'::text[]);
    PERFORM fail_on_shop('refunds'), fail_on_shop('refunds');
    RETURN NEXT is(events(), '{failed,recovered,failed}');
END $$;

CREATE FUNCTION test_an_outage_hides_no_other_trouble_nor_webhook() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET has_webhook = true, webhook_id = 'chat';
    PERFORM fail_on_shop('refunds'), fail_on_shop('orders'), fail_run(queued_run()), committed_run();
    RETURN NEXT is(events(), '{failed,failed,recovered}');
    UPDATE tidemark.collection SET webhook_id = 'pager' WHERE name = 'orders';
    PERFORM fail_on_shop('orders');
    RETURN NEXT is(events(), '{failed,failed,recovered,failed}');
END $$;

CREATE FUNCTION test_a_success_that_is_refused_holds_up_no_alert() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.collection SET has_webhook = true, announces = 'all';
    PERFORM committed_run(), committed_run(), fail_run(queued_run());
    RETURN NEXT is(events(), '{succeeded,failed}');
    RETURN NEXT is(cardinality(claimed()), 2);
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
