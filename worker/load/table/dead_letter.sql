-- In these, s is one of the run's rows, and r is a reject. {{origin}} is Rows.origin, and {{record}} is SQL for the
-- record of a row s in it. Two columns of tidemark_load.dead_letter need a word:
--
--   part    the file that the row is from, under the name that file_rows.sql has for it
--   print   a hash of the record, from the function tidemark_load.print()
--
-- In a source with files, _tidemark_row has the line in its low 40 bits, and the file's number above them; see
-- ROW_NUMBER().

-- name: create_rejects
-- The key is NULL where it is not known. The record is NULL unless the row is not in {{origin}}.
CREATE UNLOGGED TABLE {{rejects}} (
    _tidemark_batch integer, _tidemark_row bigint, reason text, key text[], record jsonb)

-- name: reject_rows
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, {{reason}}, {{key}} FROM {{rows}} s WHERE {{condition}}

-- name: take_placeholders
WITH taken AS (DELETE FROM {{rows}} WHERE _tidemark_reason IS NOT NULL RETURNING *)
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, _tidemark_reason, {{key}} FROM taken s

-- name: take_refusals
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, reason FROM {{refusals}} s

-- name: take_parse_errors
-- These rows have left staging, so each reject has its own record: the text that could not be parsed, as a JSON string.
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, reason, NULL, record FROM {{parse_errors}}

-- name: place_in_batch
format('row %s of batch %s', _tidemark_row, _tidemark_batch)

-- name: place_in_partition
-- {{names}} is Stream.partition_names.
format('%s, offset %s', {{names}}::jsonb ->> ((_tidemark_row >> 40) - 1)::integer, _tidemark_row % (1::bigint << 40))

-- name: place_in_file
(SELECT name || ':' || _tidemark_row % (1::bigint << 40) FROM {{files}} WHERE number = _tidemark_row >> 40)

-- name: file_of_row
(SELECT part FROM {{files}} WHERE number = _tidemark_row >> 40)

-- name: describe_first_reject
-- A JSON string for an error message, such as "row 3 of batch 1 (id = 7): the reason".
SELECT to_json({{place}} || {{key}} || ': ' || reason)
FROM (SELECT * FROM {{rejects}} ORDER BY _tidemark_batch, _tidemark_row LIMIT 1) r

-- name: describe_key
-- The source's key of the reject r, such as " (id = 7)". It is empty if the row has no value for any of the key's
-- fields, or is not in {{origin}}.
coalesce((SELECT ' (' || nullif(concat_ws(', ', {{fields}}), '') || ')'
          FROM (SELECT {{record}} AS record FROM {{origin}} s
                WHERE s._tidemark_batch = r._tidemark_batch AND s._tidemark_row = r._tidemark_row LIMIT 1) found), '')

-- name: describe_key_field
{{field}} || ' = ' || left(record->>{{field}}, 200)

-- name: is_own
-- Whether a dead letter belongs to this route.
(installation, collection, target_table) = ({{owner}})

-- name: has_dead_letters
SELECT EXISTS (SELECT FROM tidemark_load.dead_letter WHERE {{is_own}})::integer

-- name: remove_all
DELETE FROM tidemark_load.dead_letter WHERE {{is_own}}

-- name: outdate_by_file
DELETE FROM tidemark_load.dead_letter WHERE {{is_own}} AND part IN (SELECT part FROM {{files}})

-- name: outdate_by_key
-- {{action}} is the beginning of a DELETE or of an UPDATE.
{{action}} WHERE {{is_own}} AND key IN (SELECT {{key}} FROM {{rows}} s {{and_rejects}})

-- name: outdate_by_source_key
-- {{key}} picks fields from `record`, which outside the subquery is the dead letter's, and inside it the row's.
DELETE FROM tidemark_load.dead_letter
WHERE {{is_own}} AND ({{key}}) IN (SELECT {{key}} FROM (SELECT {{record}} AS record FROM {{origin}} s) brought)

-- name: outdate_by_record
-- The inner EXISTS saves hashing every row of the run if all dead letters have keys.
DELETE FROM tidemark_load.dead_letter WHERE {{is_own}} AND key IS NULL AND print IN (
    SELECT tidemark_load.print(record) FROM (SELECT {{record}} AS record FROM {{origin}} s {{and_rejects}}) brought
    WHERE EXISTS (SELECT FROM tidemark_load.dead_letter WHERE {{is_own}} AND key IS NULL))

-- name: is_negative_zero
s.{{name}} = 0 AND s.{{name}}::text = '-0'

-- name: text_says_more
s.{{name}}::text IS DISTINCT FROM to_jsonb(s.{{name}}) #>> '{}'

-- name: spelling
CASE WHEN {{condition}}
     THEN jsonb_build_object({{field}}, jsonb_build_array(s.{{name}}, s.{{name}}::text)) ELSE '{}' END

-- name: spellings_of_misfits
(SELECT coalesce(jsonb_object_agg(key, jsonb_build_array(value, NULL)), '{}')
 FROM jsonb_each(s._tidemark_record) WHERE value <> 'null')

-- name: rejects_with_records
-- Joins each reject to the source's row. There is one result for each such row, however many rows a transformer made of
-- it, and however many of those were rejected.
(SELECT DISTINCT ON (_tidemark_batch, _tidemark_row)
        _tidemark_batch, _tidemark_row, r.reason, r.key, coalesce(r.record, whole) AS record, spellings,
        {{place}} AS place
 FROM {{rejects}} r
 LEFT JOIN (SELECT _tidemark_batch, _tidemark_row, {{record}} AS whole, {{spellings}} AS spellings FROM {{origin}} s
            WHERE (_tidemark_batch, _tidemark_row) IN (SELECT _tidemark_batch, _tidemark_row FROM {{rejects}})) s
 USING (_tidemark_batch, _tidemark_row)
 ORDER BY _tidemark_batch, _tidemark_row)

-- name: insert_dead_letters
-- Overlapping chains of batches may each have brought a bad row. The true number of its copies is what one chain saw,
-- so each chain numbers its own copies, and one of each number is stored.
INSERT INTO tidemark_load.dead_letter (installation, collection, target_table, run_id, record, spellings, reason, place,
                                       part, key, print)
SELECT {{owner}}, {{run_id}}, record, spellings, reason, place, {{file}}, key, print
FROM (
    SELECT DISTINCT ON (print, copy) *
    FROM (SELECT *, row_number() OVER (PARTITION BY print, {{chain}}) AS copy
          FROM {{rejects_with_records}} rejects, tidemark_load.print(record) print) copies
    ORDER BY print, copy, _tidemark_batch, _tidemark_row) once
ORDER BY _tidemark_batch, _tidemark_row

-- name: remove_replayed
-- In a replay, _tidemark_row is a dead letter's id.
DELETE FROM tidemark_load.dead_letter
WHERE {{is_own}} AND id IN (SELECT _tidemark_row FROM {{staging}} {{except_rejects}})

-- name: update_reasons
-- For the dead letters that a replay has rejected again.
UPDATE tidemark_load.dead_letter SET reason = r.reason FROM {{rejects}} r WHERE id = _tidemark_row

-- name: has_dead_letter_table
SELECT to_regclass('tidemark_load.dead_letter') IS NOT NULL

-- name: list_dead_letters
-- $1 is the installation, $2 an array of collections, $3 the limit. A record is text, so that its numbers stay exact.
SELECT coalesce(json_agg(dead_letter), '[]') FROM (
    SELECT id, target_table AS "table", run_id, reason, place, record::text FROM tidemark_load.dead_letter
    WHERE installation = $1 AND collection = ANY (ARRAY(SELECT jsonb_array_elements_text($2)))
    ORDER BY id DESC LIMIT $3) dead_letter

-- name: list_collections
SELECT coalesce(json_agg(DISTINCT collection), '[]') FROM tidemark_load.dead_letter WHERE installation = $1

-- name: describe_rejects
SELECT json_agg(json_build_object('reason', reason, 'place', place, 'record', record::text))
FROM {{rejects_with_records}} rejects

-- name: parsed_time_columns
-- The columns of staging that only repeat a field; see worker/load/staging/parsed_times.h.
ARRAY(SELECT attname::text FROM pg_attribute
      WHERE attrelid = to_regclass({{staging_literal}}) AND starts_with(attname, '_tidemark_parsed_'))
