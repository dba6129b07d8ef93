-- Encrypted settings, which travel as {label, sealed}, the latter in base64.

CREATE FUNCTION tidemark.sealed_store(_entry jsonb) RETURNS bigint
LANGUAGE sql AS $$
    INSERT INTO tidemark.sealed (label, value) VALUES (_entry->>'label', decode(_entry->>'sealed', 'base64'))
    RETURNING id
$$;

CREATE FUNCTION tidemark.sealed_describe(_id bigint) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('label', label, 'sealed', encode(value, 'base64')) FROM tidemark.sealed WHERE id = _id
$$;

-- Removes those of _ids that nothing refers to any more.
CREATE FUNCTION tidemark.sealed_discard(_ids bigint[]) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM tidemark.sealed s
    WHERE id = ANY (_ids)
      AND NOT EXISTS (SELECT FROM tidemark.run WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.collection WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.connection WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.subscription WHERE sealed_id = s.id)
      AND NOT EXISTS (SELECT FROM tidemark.token WHERE sealed_id = s.id)
$$;

-- Stores [{id, sealed, digest}], the same settings under another key.
CREATE FUNCTION tidemark.sealed_replace(_entries jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.config_lock();
    WITH given AS (
        SELECT * FROM jsonb_to_recordset(_entries) AS e (id bigint, sealed text, digest text)
    ), connections AS (
        UPDATE tidemark.connection SET digest = given.digest FROM given WHERE sealed_id = given.id
    ), collections AS (
        UPDATE tidemark.collection SET digest = given.digest FROM given WHERE sealed_id = given.id
    )
    UPDATE tidemark.sealed s SET value = decode(given.sealed, 'base64') FROM given WHERE s.id = given.id;
$$;
