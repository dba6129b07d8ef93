-- In all of these, t is the user's table. The marks in the records are those of worker/interface/row.h.

-- name: copy_events
-- The newest record of the run has the age 1.
CREATE UNLOGGED TABLE {{events}} AS
SELECT *, row_number() OVER (ORDER BY {{newest_first}}) AS _tidemark_age FROM {{rows}} s

-- name: drop_before_truncate
DELETE FROM {{events}}
WHERE _tidemark_age > (SELECT min(_tidemark_age) FROM {{events}} WHERE _tidemark_record ? '@truncate')

-- name: bury_table
-- Adds a tombstone for each row of the table, which stands where the truncate does among the records.
INSERT INTO {{events}}
SELECT tombstone.*
FROM {{events}} e, {{table}} t,
     jsonb_populate_record(e, jsonb_build_object(
         '_tidemark_record',
         (e._tidemark_record - '@truncate') || jsonb_build_object('@tombstone', true, {{key_members}}))) tombstone
WHERE e._tidemark_record ? '@truncate' AND {{is_in_scope}}

-- name: drop_truncate
DELETE FROM {{events}} WHERE _tidemark_record ? '@truncate'

-- name: list_gaps
-- Makes the table {{gaps}}, with a row for each unchanged field in the newest record of a key. Its value is NULL if it
-- cannot be found. {{key}} lists the key's values in `record`, and {{stored_value}} looks `field` up in the table.
CREATE UNLOGGED TABLE {{gaps}} AS
WITH keyed AS (
    SELECT age, record, ARRAY[{{key}}] AS identity, record ? '@tombstone' AS is_tombstone,
           coalesce(record #> '{@unchanged,fields}', '[]') AS unchanged, record #> '{@unchanged,old_key}' AS old_key
    FROM (SELECT _tidemark_age AS age, _tidemark_record AS record FROM {{events}}) e
), wanted AS (
    SELECT age, identity, field
    FROM (SELECT DISTINCT ON (identity) age, identity, unchanged FROM keyed ORDER BY identity, age) newest,
         jsonb_array_elements_text(unchanged) field
    WHERE {{fields}}::jsonb ? field
), under_own_key AS (
    -- The newest record of the key that tells the value, or where the row came from. If there is none, the table does.
    SELECT DISTINCT ON (w.age, field) w.age, field, w.identity, k.record AS teller,
           CASE WHEN k.unchanged ? field THEN k.old_key END AS old_key
    FROM wanted w
    LEFT JOIN keyed k ON k.identity = w.identity AND (NOT k.unchanged ? field OR k.old_key IS NOT NULL)
    ORDER BY w.age, field, k.age
), moved AS (
    SELECT age, field, ARRAY[{{key}}] AS identity
    FROM (SELECT age, field, old_key AS record FROM under_own_key WHERE old_key IS NOT NULL) m
), vacated AS (
    -- The old key may be in another partition, so its records cannot be ordered against those of the new one. They are
    -- of use only if they end with the row's removal: then all have arrived, and none is about a later row.
    SELECT identity FROM keyed WHERE identity IN (SELECT identity FROM moved)
    GROUP BY identity
    HAVING bool_or(is_tombstone)
       AND (min(age) FILTER (WHERE NOT is_tombstone) > max(age) FILTER (WHERE is_tombstone)) IS NOT FALSE
), under_old_key AS (
    SELECT DISTINCT ON (m.age, field) m.age, field, m.identity,
           CASE WHEN k.unchanged ? field THEN '{}' ELSE k.record END AS teller
    FROM moved m
    JOIN vacated USING (identity)
    LEFT JOIN keyed k
        ON k.identity = m.identity AND NOT k.is_tombstone AND (NOT k.unchanged ? field OR k.old_key IS NOT NULL)
    ORDER BY m.age, field, k.age
), found AS (
    SELECT age, field, CASE WHEN teller IS NULL THEN {{stored_value}} ELSE teller -> field END AS value
    FROM (SELECT age, field, identity, teller FROM under_own_key WHERE old_key IS NULL
          UNION ALL
          SELECT age, field, identity, teller FROM under_old_key) s
)
SELECT age, field, identity, nullif(value, 'null') AS value FROM wanted LEFT JOIN found USING (age, field)

-- name: stored_value
(SELECT CASE s.field {{cases}} END FROM {{table}} t WHERE {{same_key}} AND {{is_in_scope}} LIMIT 1)

-- name: find_open_gap
SELECT json_build_object('field', field, 'key', left(array_to_string(identity, ', '), 200))
FROM {{gaps}} WHERE value IS NULL ORDER BY age DESC LIMIT 1

-- name: fill_gaps
UPDATE {{events}} SET _tidemark_record = (_tidemark_record - '@unchanged') || filling
FROM (SELECT age, jsonb_object_agg(field, value) AS filling FROM {{gaps}} GROUP BY age) g
WHERE _tidemark_age = age

-- name: drop_marks
-- What is still marked is an older version of its row, or lacks only fields that are excluded.
UPDATE {{events}} SET _tidemark_record = _tidemark_record - '@unchanged' WHERE _tidemark_record ? '@unchanged'
