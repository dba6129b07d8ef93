-- name: create_rejects
CREATE UNLOGGED TABLE {{rejects}} (_tidemark_batch integer, _tidemark_row bigint, reason text, key text[], record jsonb)

-- name: reject
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, {{reason}}, {{key}} FROM {{rows}} s WHERE {{condition}}

-- name: take_placeholders
WITH taken AS (DELETE FROM {{rows}} WHERE _tidemark_reason IS NOT NULL RETURNING *)
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, _tidemark_reason, {{key}} FROM taken s

-- name: take_faults
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, reason, NULL, record FROM {{faults}}

-- name: place
format('row %s of batch %s', _tidemark_row, _tidemark_batch)

-- name: place_in_words
format({{words}}, (_tidemark_row >> 40) - 1, _tidemark_row % (1::bigint << 40))

-- name: of_part
(SELECT {{what}} FROM {{parts}} WHERE number = _tidemark_row >> 40)

-- name: outdate_by_part
DELETE FROM tidemark_load.dead_letter WHERE {{owned}} AND part IN (SELECT part FROM {{parts}})

-- name: describe_first
SELECT to_json({{place}} || {{key}} || ': ' || reason)
FROM (SELECT * FROM {{rejects}} ORDER BY _tidemark_batch, _tidemark_row LIMIT 1) r

-- name: describe_key
coalesce((SELECT ' (' || nullif(concat_ws(', ', {{parts}}), '') || ')'
          FROM (SELECT {{record}} AS record FROM {{origin}} s
                WHERE s._tidemark_batch = r._tidemark_batch AND s._tidemark_row = r._tidemark_row LIMIT 1) found), '')

-- name: describe_key_part
{{field}} || ' = ' || left(record->>{{field}}, 200)

-- name: owned
(installation, collection, target_table) = ({{owner}})

-- name: has_letters
SELECT EXISTS (SELECT FROM tidemark_load.dead_letter WHERE {{owned}})::integer

-- name: outdate_all
DELETE FROM tidemark_load.dead_letter WHERE {{owned}}

-- name: outdate_by_key
{{outdate}} WHERE {{owned}} AND key IN (SELECT {{key}} FROM {{rows}} s {{more}})

-- name: outdate_by_print
-- The inner test saves working out every row's print where all letters have keys.
DELETE FROM tidemark_load.dead_letter WHERE {{owned}} AND key IS NULL AND print IN (
    SELECT tidemark_load.print(record) FROM (SELECT {{record}} AS record FROM {{origin}} s {{more}}) brought
    WHERE EXISTS (SELECT FROM tidemark_load.dead_letter WHERE {{owned}} AND key IS NULL))

-- name: texts
(SELECT to_jsonb(texts.*) FROM (SELECT {{values}}) texts)

-- name: whole_rejects
-- One for each row of the source, however many a transformer made of it.
(SELECT DISTINCT ON (_tidemark_batch, _tidemark_row)
        _tidemark_batch, _tidemark_row, r.reason, r.key, coalesce(r.record, whole) AS record, texts, {{place}} AS place
 FROM {{rejects}} r
 LEFT JOIN (SELECT _tidemark_batch, _tidemark_row, {{record}} AS whole, {{texts}} AS texts FROM {{origin}} s
            WHERE (_tidemark_batch, _tidemark_row) IN (SELECT _tidemark_batch, _tidemark_row FROM {{rejects}})) s
 USING (_tidemark_batch, _tidemark_row)
 ORDER BY _tidemark_batch, _tidemark_row)

-- name: write_letters
-- Where series overlap, the true number of copies is what one of them saw.
-- jsonb has no place for the layout of a json, the bounds of an array, the sign of a zero, or two kinds of null.
-- A misfit, whose typed column is NULL, gets a null for its spelling, which is how a replay knows it.
INSERT INTO tidemark_load.dead_letter (installation, collection, target_table, run_id, record, spellings, reason, place,
                                       part, key, print)
SELECT {{owner}}, {{run}}, record,
       (SELECT jsonb_object_agg(field, jsonb_build_array(record->field, spelling))
        FROM jsonb_each_text(texts) texts (field, spelling) WHERE spelling IS DISTINCT FROM record->>field),
       reason, place, {{part}}, key, print
FROM (
    SELECT DISTINCT ON (print, copy) *
    FROM (SELECT *, row_number() OVER (PARTITION BY print, {{series}}) AS copy
          FROM {{whole}} whole, tidemark_load.print(record) print) copies
    ORDER BY print, copy, _tidemark_batch, _tidemark_row) once
ORDER BY _tidemark_batch, _tidemark_row

-- name: remove_replayed
DELETE FROM tidemark_load.dead_letter WHERE {{owned}} AND id IN (SELECT _tidemark_row FROM {{staging}} {{less}})

-- name: update_replayed
UPDATE tidemark_load.dead_letter SET reason = r.reason FROM {{rejects}} r WHERE id = _tidemark_row

-- name: has_table
SELECT to_regclass('tidemark_load.dead_letter') IS NOT NULL

-- name: list_letters
SELECT coalesce(json_agg(letter), '[]') FROM (
    SELECT id, target_table AS "table", run_id, reason, place, record::text FROM tidemark_load.dead_letter
    WHERE installation = $1 AND collection = $2 ORDER BY id DESC LIMIT $3) letter

-- name: describe_rejects
SELECT json_agg(json_build_object('reason', reason, 'place', place, 'record', record::text)) FROM {{whole}} whole

-- name: take_refusals
INSERT INTO {{rejects}} SELECT _tidemark_batch, _tidemark_row, reason FROM {{refusals}} s

-- name: outdate_by_source_key
DELETE FROM tidemark_load.dead_letter
WHERE {{owned}} AND ({{key}}) IN (SELECT {{key}} FROM (SELECT {{record}} AS record FROM {{origin}} s) brought)
