-- Subscriptions to a source's news.
\ir setup.psql

CREATE FUNCTION want_subscription(_digest text = 'second') RETURNS void LANGUAGE sql AS $$
    SELECT tidemark.collection_store(
        collection_entry('orders', jsonb_build_object('subscribes', true, 'digest', _digest)), false)
$$;

CREATE FUNCTION claimed_verbs() RETURNS text[] LANGUAGE sql AS $$
    SELECT coalesce(array_agg(claim->>'verb'), '{}') FROM tidemark.subscription_claim(60000) claim
$$;

CREATE FUNCTION subscribed(_renew_ms bigint) RETURNS void LANGUAGE sql AS $$
    SELECT want_subscription();
    SELECT claimed_verbs();
    SELECT tidemark.subscription_store('orders', '{"label": "orders", "sealed": "CCCC"}', _renew_ms);
$$;

CREATE FUNCTION test_a_new_one_is_lent_to_one_caller() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(claimed_verbs(), '{}');
    PERFORM want_subscription();
    RETURN NEXT is(claimed_verbs(), '{subscribe}');
    RETURN NEXT is(claimed_verbs(), '{}');
END $$;

CREATE FUNCTION test_it_is_renewed_when_that_is_due() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM subscribed(60000);
    RETURN NEXT is(claimed_verbs(), '{}');
    UPDATE tidemark.subscription SET renew_at = now();
    RETURN NEXT is(claimed_verbs(), '{renew}');
END $$;

CREATE FUNCTION test_changed_settings_undo_it_and_make_another() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM subscribed(60000);
    PERFORM want_subscription('third');
    RETURN NEXT is(claimed_verbs(), '{unsubscribe}');
    PERFORM tidemark.subscription_store('orders', NULL, 0);
    RETURN NEXT is(claimed_verbs(), '{subscribe}');
END $$;

CREATE FUNCTION test_one_that_keeps_failing_is_made_anew() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM subscribed(-60000);
    PERFORM tidemark.subscription_fail('orders') FROM generate_series(1, 9);
    RETURN NEXT is(claimed_verbs(), '{}');
    PERFORM tidemark.subscription_fail('orders');
    RETURN NEXT is(claimed_verbs(), '{subscribe}');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
