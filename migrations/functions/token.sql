-- OAuth2 tokens: one renewal at a time across the cluster.

-- Returns {state, version}, and the token as {label, sealed} if there is one. The state is 'valid', with
-- `lifetime_ms`, unless the token has expired or is the version _refused. Then it is 'renew' for one caller,
-- who has _ttl_ms to do so, and 'wait' for the others.
CREATE FUNCTION tidemark.token_claim(_grant text, _renewer text, _refused bigint, _ttl_ms integer) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.token;
    answer jsonb;
BEGIN
    INSERT INTO tidemark.token (grant_id) VALUES (_grant) ON CONFLICT DO NOTHING;
    SELECT * INTO held FROM tidemark.token WHERE grant_id = _grant FOR UPDATE;
    answer := jsonb_build_object('version', held.version) || coalesce(tidemark.sealed_describe(held.sealed_id), '{}');
    IF held.renewer <> _renewer AND held.renewer_until > clock_timestamp() THEN
        RETURN '{"state": "wait"}';
    ELSIF held.expires_at > clock_timestamp() AND held.version <> _refused THEN
        RETURN answer || jsonb_build_object(
            'state', 'valid', 'lifetime_ms', (extract(epoch FROM held.expires_at - clock_timestamp()) * 1000)::bigint);
    END IF;
    UPDATE tidemark.token
    SET renewer = _renewer, renewer_until = clock_timestamp() + _ttl_ms * interval '1 ms', expires_at = DEFAULT
    WHERE grant_id = _grant;
    RETURN answer || '{"state": "renew"}';
END $$;

-- Ends the renewal of _version: with the new token, {label, sealed}, or with NULL if it failed. Safe to repeat.
CREATE FUNCTION tidemark.token_store(_grant text, _renewer text, _version bigint, _token jsonb, _lifetime_ms bigint)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.token;
BEGIN
    SELECT * INTO held FROM tidemark.token WHERE grant_id = _grant AND version = _version FOR UPDATE;
    IF FOUND AND _token IS NOT NULL THEN
        UPDATE tidemark.token
        SET version = version + 1, sealed_id = tidemark.sealed_store(_token), renewer = NULL,
            expires_at = clock_timestamp() + _lifetime_ms * interval '1 ms'
        WHERE grant_id = _grant;
        PERFORM tidemark.sealed_discard(ARRAY[held.sealed_id]);
    ELSIF held.renewer = _renewer THEN
        UPDATE tidemark.token SET renewer = NULL WHERE grant_id = _grant;
    END IF;
END $$;
