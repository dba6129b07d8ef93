-- In all of these, t is the table and s the run's rows. {{same_key}} is true only for a current version.

-- name: close_head
UPDATE {{table}} t SET _tidemark_valid_to = greatest({{moment}}, t._tidemark_valid_from + interval '1 microsecond')

-- name: select_changed_versions
SELECT s.*, greatest({{moment}}, t._tidemark_valid_from + interval '1 microsecond') AS _tidemark_valid_from
FROM {{rows}} s JOIN {{table}} t ON {{changes}} AND NOT ({{only_gains_values}})

-- name: replace_head
WITH s AS MATERIALIZED (SELECT * FROM

-- name: replace_tail
-- One statement closes and inserts, so that a row which the table refuses keeps its old version. The insert counts the
-- closed versions, and so waits for them.
    part
), closed AS (
    UPDATE {{table}} t SET _tidemark_valid_to = s._tidemark_valid_from FROM s WHERE {{same_key}} RETURNING 1
)
INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE
SELECT {{columns}} FROM s WHERE (SELECT count(*) FROM closed) >= 0

-- name: select_opened_versions
-- A row that comes back has closed versions, which the new one must not overlap.
SELECT s.*, greatest({{moment}}, {{last_end}}) AS _tidemark_valid_from
FROM {{rows}} s WHERE NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})

-- name: last_end
(SELECT t._tidemark_valid_to FROM {{table}} t WHERE {{of_key}} ORDER BY t._tidemark_valid_from DESC LIMIT 1)

-- name: only_gains_values
-- Whether the version equals the run's row, but for new columns in which it has no value.
{{lacks_or_has}} AND ROW({{old}})::record *= ROW({{new}})::record

-- name: lacks_or_has_value
(num_nulls(t.{{name}}) = 1 OR ROW(t.{{name}})::record *= ROW(s.{{name}})::record)
