-- name: write_row
-- Updates the row whose key is that of $1, a JSON object, or else inserts it. Returns false, and writes nothing, if a
-- column would change a number or a time: `given` is empty unless each value comes back equal from its column's type.
-- {{find_row}} is update_row or select_row.
WITH given AS (
    SELECT * FROM json_populate_record(NULL::{{table}}, $1) s
    WHERE NOT EXISTS (
        SELECT FROM jsonb_each_text($1::jsonb) JOIN jsonb_each(to_jsonb(s.*)) kept (key, json) USING (key),
                    LATERAL (SELECT json #>> '{}') AS spelled (text)
        WHERE CASE WHEN text = value THEN false
                   WHEN jsonb_typeof(json) = 'number' THEN text::numeric <> value::numeric
                   WHEN text ~ '^\d{4}-\d\d-\d\d(T[\d:.+]+)?$' THEN text::timestamptz <> value::timestamptz END)
), found AS (
    {{find_row}}
), inserted AS (
    INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE
    SELECT {{columns}} FROM given WHERE NOT EXISTS (TABLE found)
)
SELECT EXISTS (TABLE given)

-- name: remove_row
-- Deletes the row whose key is that of $1, a JSON object.
WITH removed AS (DELETE FROM {{table}} t USING json_populate_record(NULL::{{table}}, $1) s WHERE {{same_key}})
SELECT true

-- name: update_row
-- A part of write_row: updates the row that has the given key, and returns a row if there was one.
UPDATE {{table}} t SET {{assignments}} FROM given s WHERE {{same_key}} RETURNING 1

-- name: select_row
-- A part of write_row, for a row that has nothing but its key: returns a row if the table has that key.
SELECT FROM {{table}} t, given s WHERE {{same_key}}
