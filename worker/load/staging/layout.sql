-- name: describe_layout
-- {name: type}, or NULL before there is a layout.
SELECT json_object_agg(attname, format_type(atttypid, NULL) ORDER BY attnum) FROM pg_attribute
WHERE attrelid = $1::regclass AND attnum > 3

-- name: settle_layout
-- The body of a DO: one statement, so that a client that freezes keeps no other batch waiting.
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended({{name}}, 0));
    IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = {{name}}::regclass AND attnum > 3) THEN
        ALTER TABLE {{staging}} {{additions}};
    END IF;
END
