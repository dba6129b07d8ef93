-- name: has_values
SELECT EXISTS (SELECT FROM {{table}} t WHERE {{in_scope}} AND num_nonnulls({{column}}) > 0)::integer

-- name: has_dead_letters
SELECT EXISTS (SELECT FROM tidemark_load.dead_letter
               WHERE installation = $1 AND collection = $2 AND target_table = ANY (
                   SELECT jsonb_array_elements_text($3)))

-- name: remove_dead_letters
-- $3 has the labels of a table and its children. The differences are those of a verification that did not end.
WITH tables AS (
    SELECT ARRAY(SELECT jsonb_array_elements_text($3)) AS labels
), differences AS (
    DELETE FROM tidemark_load.difference USING tables
    WHERE installation = $1 AND collection = $2 AND target_table = ANY (labels)
), letters AS (
    DELETE FROM tidemark_load.dead_letter USING tables
    WHERE installation = $1 AND collection = $2 AND target_table = ANY (labels)
    RETURNING 1
)
SELECT count(*) FROM letters

-- name: create_map
CREATE UNLOGGED TABLE {{map}} (_tidemark_raw text COLLATE "C", _tidemark_masked text)

-- name: declare_values
-- Gives each value as a cast to text spells it, by which it is found again, and as the source would have.
DECLARE raw_values NO SCROLL CURSOR FOR
SELECT DISTINCT {{column}}::text COLLATE "C", {{printed}} COLLATE "C"
FROM {{table}} t WHERE {{in_scope}} AND num_nonnulls({{column}}) > 0

-- name: look_up
coalesce((SELECT _tidemark_masked FROM {{map}} WHERE _tidemark_raw = t.{{column}}::text COLLATE "C"),
         t.{{column}}::text)::{{type}}

-- name: apply_map
UPDATE {{table}} t SET {{column}} = _tidemark_masked::{{type}}
FROM {{map}} WHERE _tidemark_raw = t.{{column}}::text COLLATE "C" AND {{in_scope}}

-- name: count_rows
SELECT count(*) FROM {{table}} t WHERE {{condition}}
