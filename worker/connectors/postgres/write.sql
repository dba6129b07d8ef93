-- name: write_row
-- $1 is the row as JSON. A number or a time that its column would change is refused.
WITH given AS (
    SELECT * FROM json_populate_record(NULL::{{table}}, $1) s
    WHERE NOT EXISTS (
        SELECT FROM jsonb_each_text($1::jsonb) JOIN jsonb_each(to_jsonb(s.*)) kept (key, json) USING (key),
                    LATERAL (SELECT json #>> '{}') AS spelled (text)
        WHERE CASE WHEN text = value THEN false
                   WHEN jsonb_typeof(json) = 'number' THEN text::numeric <> value::numeric
                   WHEN text ~ '^\d{4}-\d\d-\d\d(T[\d:.+]+)?$' THEN text::timestamptz <> value::timestamptz END)
), found AS (
    {{update}}
), inserted AS (
    INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE SELECT {{columns}} FROM given WHERE NOT EXISTS (TABLE found)
)
SELECT EXISTS (TABLE given)

-- name: remove_row
WITH removed AS (DELETE FROM {{table}} t USING json_populate_record(NULL::{{table}}, $1) s WHERE {{same_key}})
SELECT true

-- name: update_row
UPDATE {{table}} t SET {{assignments}} FROM given s WHERE {{same_key}} RETURNING 1
