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

SELECT * FROM runtests('test'::name);
ROLLBACK;
