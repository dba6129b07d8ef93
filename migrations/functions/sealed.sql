-- Sealed values, which are settings and tokens that a coordinator has encrypted (see common/base/secret.h).
--
-- The database never sees them in clear. They travel as {label, sealed}, where `sealed` is the encrypted value in
-- base64, and `label` says what it is the value of. Other tables refer to them by id, so that many runs can share one.

-- Stores the {label, sealed} of _entry, and returns its new id.
CREATE FUNCTION tidemark.sealed_store(_entry jsonb) RETURNS bigint
LANGUAGE sql AS $$
    INSERT INTO tidemark.sealed (label, value)
    VALUES (_entry->>'label', decode(_entry->>'sealed', 'base64'))
    RETURNING id
$$;

-- Returns a stored value as {label, sealed}, or NULL if there is none with that id.
CREATE FUNCTION tidemark.sealed_describe(_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_build_object('label', label, 'sealed', encode(value, 'base64'))
        FROM tidemark.sealed
        WHERE id = _id);
END $$;

-- Removes those of the values _ids that nothing refers to any more. Whoever removes a reference calls this afterwards.
CREATE FUNCTION tidemark.sealed_discard(_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM tidemark.sealed s
    WHERE id = ANY (_ids)
      AND NOT EXISTS (SELECT FROM tidemark.run WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.collection WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.connection WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.subscription WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.replication_slot WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.token WHERE sealed_id = s.id);
END $$;

-- Replaces stored values by the same ones under a new TIDEMARK_SECRET_KEY. _entries is [{id, sealed, digest}].
CREATE FUNCTION tidemark.sealed_replace(_entries jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.config_lock();

    -- A digest depends on the key too. With the old one, the next apply would take the settings for changed.
    WITH given AS (
        SELECT * FROM jsonb_to_recordset(_entries) AS entry (id bigint, sealed text, digest text)
    ), connections AS (
        UPDATE tidemark.connection SET digest = given.digest FROM given WHERE sealed_id = given.id
    ), collections AS (
        UPDATE tidemark.collection SET digest = given.digest FROM given WHERE sealed_id = given.id
    )
    UPDATE tidemark.sealed s SET value = decode(given.sealed, 'base64') FROM given WHERE s.id = given.id;
$$;
