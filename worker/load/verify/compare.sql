-- {{rows}} is the source's rows, and {{table_rows}} is those of the table that are compared. {{same_key}} joins a row
-- `t` of the table with a row `s` of the source. {{key_texts}} is the key of a row `s` as a text array, so the table's
-- rows are called `s` too where their key is wanted.

-- name: forget_differences
DELETE FROM tidemark_load.difference WHERE (installation, collection, target_table) = ({{owner}})

-- name: store_differences
-- {{search}} is one of the find_ queries below. Each gives a key's texts, the kind of difference, and a detail or NULL.
INSERT INTO tidemark_load.difference
SELECT {{owner}}, jsonb_object({{key_names}}, key), kind, detail FROM ({{search}}) found (key, kind, detail)

-- name: find_missing_keys
SELECT {{key_texts}}, 'missing', NULL
FROM {{rows}} s
WHERE NOT EXISTS (SELECT FROM {{table_rows}} t WHERE {{same_key}})

-- name: name_if_different
-- A column's name if its two values differ, and else NULL. The operator *<> compares their bytes. So it serves types
-- that have no equality, such as json, and it tells 1.0 from 1.00.
CASE WHEN ROW({{table_value}})::record *<> ROW({{source_value}})::record THEN {{name}} END

-- name: find_different_rows
-- {{different_names}} has a name_if_different for each column, so the detail lists the columns that differ.
SELECT DISTINCT {{key_texts}}, 'different', concat_ws(', ', {{different_names}})
FROM {{rows}} s JOIN {{table_rows}} t ON {{same_key}}
WHERE num_nonnulls({{different_names}}) > 0

-- name: find_repeated_keys
SELECT {{key_texts}}, 'extra', 'the table has this key ' || count(*) || ' times'
FROM {{table_rows}} s
GROUP BY 1
HAVING count(*) > 1

-- name: find_extra_keys
-- A key whose row was rejected is not among {{rows}}, but the source does have it.
SELECT {{key_texts}}, 'extra', NULL
FROM (SELECT * FROM {{table_rows}} t WHERE NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})) s
WHERE NOT EXISTS (SELECT FROM {{rejects}} r WHERE r.key = {{key_texts}})

-- name: find_missing_copies
-- For rows with no key, whose columns all stand in for one. EXCEPT ALL leaves as many copies as one side has more.
SELECT *, 'missing', NULL
FROM (SELECT {{key_texts}} FROM {{rows}} s EXCEPT ALL SELECT {{key_texts}} FROM {{table_rows}} s) copies

-- name: find_extra_copies
SELECT *, 'extra', NULL
FROM (SELECT {{key_texts}} FROM {{table_rows}} s EXCEPT ALL SELECT {{key_texts}} FROM {{rows}} s) copies

-- name: find_rejected_rows
SELECT key, 'rejected', reason FROM {{rejects}}

-- name: no_rejects
-- Stands in for the table of rejected rows, which is made only when there is one.
(SELECT NULL::text[] AS key WHERE false)

-- name: is_above_table
-- Whether one watermark column of the row `s` is above the table's for the same key or, for a new key, above all of the
-- table's. It is also true where a NULL leaves that open.
(s.{{name}} > coalesce((SELECT max(t.{{name}}) FROM {{table}} t WHERE {{same_key}}),
                       (SELECT max({{name}}) FROM {{table}}))) IS NOT FALSE

-- name: mark_changed
-- An extra row with a detail is a key that the table has twice. No run removes the second row, so that stays real.
UPDATE tidemark_load.difference d SET is_changed = true
WHERE (installation, collection, target_table) = ({{owner}})
  AND (kind <> 'extra' OR detail IS NULL)
  AND key IN (SELECT jsonb_object({{key_names}}, {{key_texts}})
              FROM {{rows}} s
              WHERE {{is_tombstone}} OR ({{has_changed}}))

-- name: take_findings
-- $1 is the most keys to list.
WITH taken AS (
    DELETE FROM tidemark_load.difference WHERE (installation, collection, target_table) = ({{owner}})
    RETURNING key, kind, detail, is_changed AS changed
), listed AS (
    -- The kinds take turns, so that many differences of one kind do not crowd the others out of the list.
    SELECT *
    FROM (SELECT *, row_number() OVER (PARTITION BY changed, kind ORDER BY key) AS n FROM taken) ranked
    ORDER BY changed, n
    LIMIT $1
)
SELECT json_build_object(
    'missing', count(*) FILTER (WHERE kind = 'missing' AND NOT changed),
    'extra', count(*) FILTER (WHERE kind = 'extra' AND NOT changed),
    'different', count(*) FILTER (WHERE kind = 'different' AND NOT changed),
    'rejected', count(*) FILTER (WHERE kind = 'rejected' AND NOT changed),
    'changed', count(*) FILTER (WHERE changed),
    'keys', (SELECT coalesce(jsonb_agg(to_jsonb(listed) - 'n' ORDER BY changed, kind, n), '[]') FROM listed))
FROM taken

-- name: copy_out_all_differences
-- This and the next are about all of the collection's tables, so they use only the first two of {{owner}}'s values.
COPY (SELECT d.* FROM tidemark_load.difference d, (VALUES ({{owner}})) own (installation, collection)
      WHERE (d.installation, d.collection) = (own.installation, own.collection)) TO STDOUT

-- name: forget_all_differences
DELETE FROM tidemark_load.difference d USING (VALUES ({{owner}})) own (installation, collection)
WHERE (d.installation, d.collection) = (own.installation, own.collection)

-- name: copy_in_differences
COPY tidemark_load.difference FROM STDIN
