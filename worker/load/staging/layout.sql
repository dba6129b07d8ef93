-- A staging table for JSON rows begins with its three tags, and perhaps _tidemark_sent_at. Any column after those
-- belongs to the layout.

-- name: describe_layout
-- {column: type} for the staging table $1, in the order of the columns, or NULL before there is a layout.
SELECT json_object_agg(attname, format_type(atttypid, NULL) ORDER BY attnum)
FROM pg_attribute
WHERE attrelid = $1::regclass AND attnum > 3 AND attname <> '_tidemark_sent_at'

-- name: create_layout
-- Several batches may try this at once, and the first to get the lock wins. It is the body of a DO, and so one
-- statement, so that a client that freezes keeps no other batch waiting.
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended({{table_literal}}, 0));
    IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = {{table_literal}}::regclass AND attnum > 3
                                                AND attname <> '_tidemark_sent_at') THEN
        ALTER TABLE {{staging}} {{add_clauses}};
    END IF;
END
