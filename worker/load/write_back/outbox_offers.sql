-- Here `s` is one of the run's rows or its *origin*, which is the source's record that it was made from, and `o` is an
-- entry of the outbox. outbox.sql says why these statements combine rows only by lookups and FULL JOIN.

-- name: id_of_key
sha256(textsend({{key_texts}}::text[]::text))

-- name: print_of_members
-- The same as tidemark_load.print() gives for a row's record, without taking that apart. {{members}} has the text of
-- each field as jsonb would write it, or NULL.
sha256(textsend('{' || array_to_string(ARRAY[{{members}}], ', ') || '}'))

-- name: record
(SELECT to_json(r.*)::text FROM (SELECT {{columns}}) r)

-- name: key
(SELECT nullif(to_jsonb(k.*), '{}') FROM (SELECT {{columns}}) k)

-- name: field_hashes
(SELECT coalesce(jsonb_object_agg(key, hashtextextended(value::text, 0)), '{}')
 FROM jsonb_each(record::jsonb) WHERE value <> 'null')

-- name: in_order
(SELECT * FROM {{rows}} s ORDER BY _tidemark_batch, _tidemark_row)

-- name: changed_rows_of_all
-- The same as changed_rows, and faster where the rows are about as many as the entries.
(SELECT * FROM (
    SELECT *
    FROM (SELECT *, {{id}} AS _tidemark_own_id, {{print}} AS _tidemark_own_print FROM {{rows}} s OFFSET 0) s
    FULL JOIN (SELECT id, print FROM tidemark_load.outbox
               WHERE (installation, collection) = ({{collection}}) AND state = 'sent')
              sent (_tidemark_sent_id, _tidemark_sent_print)
           ON (_tidemark_sent_id, _tidemark_sent_print) = (_tidemark_own_id, _tidemark_own_print)
    OFFSET 0) s
 WHERE _tidemark_own_print IS NOT NULL AND ({{is_tombstone}} OR _tidemark_sent_id IS NULL))

-- name: changed_rows
(SELECT * FROM {{rows}} s
 WHERE {{is_tombstone}} OR {{print}} IS DISTINCT FROM (
     SELECT CASE WHEN o.state = 'sent' THEN o.print END FROM tidemark_load.outbox o
     WHERE (o.installation, o.collection, o.id, o.copy) = ({{collection}}, {{id}}, 1)))

-- name: row_as_json
-- A select list on the row `s`. These names cannot be those of an origin's columns.
_tidemark_batch, _tidemark_row, {{is_tombstone}} AS _tidemark_removes, {{id}} AS _tidemark_id, {{key}} AS _tidemark_key,
{{key_texts}}::text[] AS _tidemark_key_texts, {{record}} AS _tidemark_json, {{print}} AS _tidemark_print

-- name: rows_as_their_origins
-- For rows that are sent just as they were read. Their records can serve for dead letters too.
(SELECT {{row_as_json}}, NULL::jsonb AS origin, {{spellings}} AS spellings FROM {{rows}} s WHERE {{has_rows}} OFFSET 0)

-- name: rows_with_origins
-- An origin that has given no row is left out.
(SELECT * FROM (
    SELECT _tidemark_batch, _tidemark_row, _tidemark_removes, _tidemark_id, _tidemark_key, _tidemark_key_texts,
           _tidemark_json, _tidemark_print,
           CASE WHEN _tidemark_json IS NOT NULL THEN {{origin}} END AS origin,
           CASE WHEN _tidemark_json IS NOT NULL THEN {{spellings}} END AS spellings
    FROM (SELECT {{row_as_json}} FROM {{rows}} s WHERE {{has_rows}} OFFSET 0) made
    FULL JOIN {{origins}} s USING (_tidemark_batch, _tidemark_row)
    OFFSET 0) joined
 WHERE _tidemark_json IS NOT NULL)

-- name: offers
-- With no key, a row goes by its origin too, since two different ones may be sent alike. A tombstone is a removal,
-- which has no hash and sends only the key. {{remote}} is SQL for the `heard` of an `origin`.
(SELECT *, {{field_hashes}} AS field_hashes FROM (
    SELECT _tidemark_batch, _tidemark_row, 1::bigint AS copy, _tidemark_key AS key,
           coalesce(_tidemark_id, sha256(CASE WHEN origin IS NULL THEN _tidemark_print
                                              ELSE tidemark_load.print(origin) END || _tidemark_print)) AS id,
           CASE WHEN NOT _tidemark_removes THEN _tidemark_print END AS print,
           CASE WHEN _tidemark_removes THEN _tidemark_key::text ELSE _tidemark_json END AS record,
           CASE WHEN origin IS NULL AND spellings IS NULL THEN jsonb_build_object('key', _tidemark_key_texts)
                ELSE jsonb_build_object('key', _tidemark_key_texts, 'record', origin, 'spellings', spellings,
                                        'part', {{file}}) END AS letter,
           {{remote}} AS heard
    FROM {{described_rows}} described) offers)

-- name: create_keyless_offers
CREATE UNLOGGED TABLE {{table_of_offers}} AS
SELECT _tidemark_batch, _tidemark_row, id, key, print, record, letter, heard, field_hashes,
       -- The copies are numbered on from the last earlier copy. Only the first offer of an id looks that up, and the
       -- window hands the answer to the others.
       number + coalesce(max(CASE WHEN number = 1 THEN (
           SELECT max(o.copy) FROM tidemark_load.outbox o
           WHERE (o.installation, o.collection, o.id) = ({{collection}}, numbered.id) AND {{is_earlier_copy}}) END)
           OVER (PARTITION BY id), 0) AS copy
FROM (SELECT *, row_number() OVER (PARTITION BY id) AS number FROM {{offers}} offer) numbered

-- name: ids
(SELECT {{id}} AS id FROM {{rows}} s WHERE {{has_rows}} OFFSET 0)
