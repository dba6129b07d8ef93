-- name: write_row
-- $1 is the row as JSON. A number that its column would round is refused.
WITH given AS (
    SELECT * FROM json_populate_record(NULL::{{table}}, $1) s
    WHERE NOT EXISTS (SELECT FROM jsonb_each($1::jsonb) WHERE jsonb_typeof(value) = 'number'
                        AND jsonb_typeof(to_jsonb(s.*)->key) = 'number' AND to_jsonb(s.*)->key <> value)
), updated AS (
    UPDATE {{table}} t SET {{assignments}} FROM given s WHERE {{same_key}} RETURNING 1
), inserted AS (
    INSERT INTO {{table}} ({{columns}}) SELECT {{columns}} FROM given WHERE NOT EXISTS (TABLE updated)
)
SELECT EXISTS (TABLE given)

-- name: remove_row
WITH removed AS (DELETE FROM {{table}} t USING json_populate_record(NULL::{{table}}, $1) s WHERE {{same_key}})
SELECT true
