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

-- name: list_history
-- Makes the table {{history}}, which says what each record is about. {{key}} is SQL for a text array, and
-- {{is_wanted}} is true for the records that the route's match takes.
CREATE UNLOGGED TABLE {{history}} AS
SELECT age, {{key}} AS identity, record ? '@tombstone' AS is_tombstone, coalesce(mark -> 'fields', '[]') AS unchanged,
       coalesce(mark -> 'nulls', '[]') AS nulls, mark ->> 'move' AS move, is_wanted
FROM (SELECT _tidemark_age AS age, _tidemark_record AS record, _tidemark_record -> '@unchanged' AS mark,
             {{is_wanted}} AS is_wanted
      FROM {{events}}) e

-- name: index_history
CREATE INDEX ON {{history}} (identity, age)

-- name: teller
-- The newest record of the key trail.identity, from trail.from_age back, that says anything about trail.field: its
-- value, that the row was deleted, or that it had another key before.
(SELECT age, unchanged ? trail.field AS is_move, move
 FROM {{history}} h
 WHERE h.identity = trail.identity AND h.age >= trail.from_age
   AND (NOT unchanged ? trail.field OR move IS NOT NULL)
 ORDER BY h.age LIMIT 1)

-- name: list_gaps
-- Makes the table {{gaps}}, with a row for each unchanged field in the newest record of a key. Its value is NULL if it
-- cannot be found.
CREATE UNLOGGED TABLE {{gaps}} AS
WITH RECURSIVE newest AS (
    SELECT DISTINCT ON (identity) age, identity, unchanged, nulls, is_wanted,
           bool_or(is_tombstone) OVER (PARTITION BY identity) AS was_deleted
    FROM {{history}} ORDER BY identity, age
), departure AS (
    -- The two keys of a move may be in different partitions, so only the tombstone tells where in the old key's history
    -- the move lies. A source may send a move twice. If two rows' moves have one id, nothing tells which is which.
    SELECT move, min(identity) AS identity, max(age) AS age
    FROM {{history}} WHERE is_tombstone AND move IS NOT NULL
    GROUP BY move HAVING count(DISTINCT identity) = 1
), trail AS (
    -- Follows each gap back through the keys that its row has had.
    SELECT age, field, nulls ? field AS may_be_null, identity AS own_identity, was_deleted,
           identity, age AS from_age, 0 AS moves
    FROM newest, jsonb_array_elements_text(unchanged) field
    WHERE is_wanted AND {{fields}}::jsonb ? field
    UNION ALL
    SELECT trail.age, field, may_be_null, own_identity, was_deleted, departure.identity, departure.age + 1, moves + 1
    FROM trail, LATERAL {{teller}} teller, departure
    WHERE teller.is_move AND departure.move = teller.move AND moves < 100
)
-- If the run does not tell the value, the table may. It has the row under its present key if an earlier run has seen
-- the move, and otherwise under the key at which the trail ends.
SELECT trail.age, field, own_identity AS identity, may_be_null,
       NOT coalesce(NOT teller.is_move AND e._tidemark_record ? field, false) AS is_from_table,
       nullif(coalesce(
           CASE WHEN NOT teller.is_move THEN e._tidemark_record -> field END,
           CASE WHEN NOT was_deleted THEN (SELECT {{stored_value}} FROM (SELECT own_identity AS identity, field) s) END,
           CASE WHEN teller.age IS NULL THEN (SELECT {{stored_value}} FROM (SELECT trail.identity, field) s) END),
           'null') AS value
FROM (SELECT DISTINCT ON (age, field) * FROM trail ORDER BY age, field, moves DESC) trail
LEFT JOIN LATERAL {{teller}} teller ON true
LEFT JOIN {{events}} e ON e._tidemark_age = teller.age AND NOT e._tidemark_record ? '@tombstone'

-- name: stored_value
(SELECT CASE s.field {{cases}} END FROM {{table}} t WHERE {{same_key}} AND {{is_in_scope}} LIMIT 1)

-- name: find_gap
SELECT json_build_object('field', field, 'key', left(array_to_string(identity, ', '), 200))
FROM {{gaps}} WHERE {{condition}} ORDER BY age DESC LIMIT 1

-- name: gap_has_no_value
NOT may_be_null AND value IS NULL

-- name: gap_is_filled_from_table
NOT may_be_null AND is_from_table

-- name: gap_may_hide_value
-- The field had a number, or an array of numbers, booleans or times, of a size that PostgreSQL may have stored apart
-- from its row.
may_be_null AND length(value::text) > 1000
AND (value #>> '{}' ~ '^-?[0-9.]+$'
     OR jsonb_typeof(value) = 'array' AND value @? '$[*] ? (@.type() == "number" || @.type() == "boolean"
                                                            || @ like_regex "^([0-9-]+[T ])?[0-9]{2}:[0-9]{2}:")')

-- name: fill_gaps
UPDATE {{events}} SET _tidemark_record = (_tidemark_record - '@unchanged') || filling
FROM (SELECT age, jsonb_object_agg(field, value) AS filling FROM {{gaps}} WHERE NOT may_be_null GROUP BY age) g
WHERE _tidemark_age = age

-- name: drop_older_with_gaps
-- The gaps of a row's older versions are not filled. Such a version must not land where a filter leaves out the newest.
DELETE FROM {{events}} USING {{history}} h
WHERE _tidemark_age = h.age AND h.unchanged <> '[]'
  AND EXISTS (SELECT FROM {{history}} newer WHERE newer.identity = h.identity AND newer.age < h.age)

-- name: drop_marks
-- What is still marked is a tombstone, is not for this route, or lacks only fields that are null or excluded.
UPDATE {{events}} SET _tidemark_record = _tidemark_record - '@unchanged' WHERE _tidemark_record ? '@unchanged'
