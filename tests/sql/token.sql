-- One renewal of a token at a time.
\ir setup.psql

CREATE FUNCTION ask(_renewer text, _refused bigint = -1) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', c->>'state', c->>'version', c->>'sealed')
    FROM tidemark.token_claim('grant', _renewer, _refused, 600000) c
$$;

CREATE FUNCTION store(_renewer text, _version bigint, _sealed text) RETURNS void LANGUAGE sql AS $$
    SELECT tidemark.token_store(
        'grant', _renewer, _version, '{"label": "token"}' || nullif(jsonb_build_object('sealed', _sealed),
                                                                   '{"sealed": null}'), 600000)
$$;

CREATE FUNCTION test_one_renews_and_the_others_wait_for_its_token() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(ARRAY[ask('a'), ask('b'), ask('a')], '{renew 0,wait,renew 0}');
    PERFORM store('a', 0, 'CCCC'), store('a', 0, 'DDDD');
    RETURN NEXT is(ask('b'), 'valid 1 CCCC');
END $$;

CREATE FUNCTION test_only_a_refusal_of_the_present_token_renews_it() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM ask('a'), store('a', 0, 'CCCC');
    RETURN NEXT is(ARRAY[ask('b', 0), ask('b', 1), ask('c')], '{valid 1 CCCC,renew 1 CCCC,wait}');
    PERFORM store('b', 1, 'DDDD');
    RETURN NEXT is((SELECT count(*) FROM tidemark.sealed WHERE label = 'token'), 1::bigint);
END $$;

CREATE FUNCTION test_a_renewal_that_fails_or_dies_passes_on() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM ask('a'), store('a', 0, NULL);
    RETURN NEXT is(ask('b'), 'renew 0');
    UPDATE tidemark.token SET renewer_until = clock_timestamp();
    RETURN NEXT is(ask('c'), 'renew 0');
END $$;

SELECT * FROM runtests('test'::name);
ROLLBACK;
