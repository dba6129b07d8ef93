-- Functions that the statements of a publish call.

-- Rejects the row that is being converted.
CREATE OR REPLACE FUNCTION tidemark_load.refuse(_reason text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE '%', _reason USING ERRCODE = 'TM005';
END $$;

-- Runs any number of the user's statements, but none that ends the transaction.
CREATE OR REPLACE FUNCTION tidemark_load.execute(_sql text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE _sql;
END $$;

-- A hash of a record. Staging may not tell a null from an absent field, so the hash does not either.
CREATE OR REPLACE FUNCTION tidemark_load.print(_record jsonb) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT sha256(textsend((CASE WHEN jsonb_typeof(_record) = 'object'
        THEN _record - ARRAY(SELECT key FROM jsonb_each(_record) WHERE value = 'null') ELSE _record END)::text))
$$;
