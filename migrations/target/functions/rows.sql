-- Functions that the statements of a publish call.

-- Rejects the row that is being converted, by raising TM005 with _reason as the message. It never returns. It has a
-- result type only so that it can stand in an expression, such as a branch of a CASE.
CREATE OR REPLACE FUNCTION tidemark_load.refuse(_reason text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE '%', _reason USING ERRCODE = 'TM005';
END $$;

-- Runs any number of the user's statements, as those of `before` and `after`. Inside a function PostgreSQL refuses
-- COMMIT and ROLLBACK, so they cannot end the publish's transaction.
CREATE OR REPLACE FUNCTION tidemark_load.execute(_sql text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE _sql;
END $$;

-- Returns the row hash of a record, which is the SHA-256 of its text as jsonb. Staging may not tell a null from an
-- absent field, so an object's fields that are null are left out. These hashes are stored, and must never change.
CREATE OR REPLACE FUNCTION tidemark_load.print(_record jsonb) RETURNS bytea
LANGUAGE sql IMMUTABLE AS $$
    SELECT sha256(textsend((
        CASE WHEN jsonb_typeof(_record) = 'object'
             THEN _record - ARRAY(SELECT key FROM jsonb_each(_record) WHERE value = 'null')
             ELSE _record END)::text))
$$;
