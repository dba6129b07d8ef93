-- name: create_parts
CREATE UNLOGGED TABLE {{parts}} AS
SELECT (value->'part')::bigint AS number, key AS name, coalesce(value->>'ledger', key) AS part
FROM jsonb_each({{positions}}) WHERE value ? 'part'

-- name: own
(l.installation, l.collection, l.target_table) = ({{owner}})

-- name: forget_if_empty
DELETE FROM tidemark_load.ledger l WHERE {{own}} AND {{is_empty}}

-- name: print
-- Columns that are added later stand last, and are NULL in older rows.
hashtextextended(rtrim(ROW({{values}})::text, ',)'), 0)

-- name: note_given
CREATE UNLOGGED TABLE {{given}} AS
SELECT part, prints FROM (
    SELECT _tidemark_row >> 16 AS piece, array_agg({{print}}) AS prints FROM {{rows}} s WHERE {{is_live}} GROUP BY 1) pieces
JOIN {{parts}} ON number = piece >> 24

-- name: note_replayed
CREATE UNLOGGED TABLE {{given}} AS
SELECT d.part, array_agg({{print}}) AS prints
FROM {{rows}} s JOIN tidemark_load.dead_letter d ON d.id = s._tidemark_row WHERE d.part IS NOT NULL GROUP BY 1

-- name: before
-- Each print that these parts gave before, as often as they gave it.
(SELECT unnest(prints) AS print FROM tidemark_load.ledger l WHERE {{own}} AND md5(part) IN (SELECT md5(part) FROM {{parts}}))

-- name: has_before
SELECT EXISTS (SELECT FROM {{before}} before)::integer

-- name: drop_known
DELETE FROM {{rows}} WHERE ctid IN (
    SELECT tid FROM (SELECT tid, print, row_number() OVER (PARTITION BY print) AS copy
                     FROM (SELECT s.ctid AS tid, {{print}} AS print FROM {{rows}} s) prints) copies
    JOIN (SELECT print, count(*) AS copies FROM {{before}} before GROUP BY print) known USING (print)
    WHERE copy <= copies)

-- name: list_withdrawn
CREATE UNLOGGED TABLE {{withdrawn}} AS
SELECT print, count(*) AS copies FROM (SELECT print FROM {{before}} before EXCEPT {{all}} SELECT unnest(prints) FROM {{given}}) gone
GROUP BY print

-- name: spare_others
-- A key stays while any other part gives it.
DELETE FROM {{withdrawn}} WHERE print IN (
    SELECT unnest(prints) FROM tidemark_load.ledger l WHERE {{own}} AND part NOT IN (SELECT part FROM {{parts}}))

-- name: is_withdrawn
(t.tableoid, t.ctid) IN (
    SELECT holder, tid FROM (
        SELECT t.tableoid AS holder, t.ctid AS tid, copies, row_number() OVER (PARTITION BY w.print) AS copy
        FROM {{table}} t JOIN {{withdrawn}} w ON w.print = {{print}} WHERE {{own}}) found
    WHERE copy <= copies)

-- name: write_ledger
WITH replaced AS (
    DELETE FROM tidemark_load.ledger l WHERE {{own}} AND md5(part) IN (SELECT md5(part) FROM {{parts}})
    RETURNING part, prints, first_run
), kept AS (
    SELECT part, unnest(prints) AS print FROM replaced WHERE {{keeps}}
    EXCEPT ALL SELECT part, unnest(prints) FROM {{given}} WHERE {{keeps}}
)
INSERT INTO tidemark_load.ledger
SELECT {{owner}}, part, prints, coalesce(first_run, {{run}})
FROM (TABLE {{given}} UNION ALL SELECT part, array_agg(print) FROM kept GROUP BY part) pieces
LEFT JOIN (SELECT DISTINCT part, first_run FROM replaced) known USING (part)

-- name: drop_outranked
WITH reread AS (
    SELECT DISTINCT number, part, first_run FROM {{parts}} JOIN tidemark_load.ledger l USING (part) WHERE {{own}}
), later AS (
    SELECT unnest(prints) AS print, first_run, part FROM tidemark_load.ledger l
    WHERE {{own}} AND part NOT IN (SELECT part FROM {{parts}}) AND first_run >= (SELECT min(first_run) FROM reread)
)
DELETE FROM {{rows}} s USING reread, later
WHERE reread.number = s._tidemark_row >> 40 AND later.print = {{print}} AND NOT {{is_newer}}
  AND (later.first_run, later.part COLLATE "C") > (reread.first_run, reread.part)

-- name: respell
WITH spellings AS (
    SELECT DISTINCT {{old}} AS old, {{new}} AS new FROM {{table}} t, LATERAL (SELECT {{values}}) s WHERE {{old}} <> {{new}}
), pieces AS (
    SELECT l.ctid AS tid, array_agg(coalesce(new, old)) AS prints
    FROM tidemark_load.ledger l CROSS JOIN unnest(prints) old LEFT JOIN spellings USING (old) WHERE {{own}} GROUP BY 1
)
UPDATE tidemark_load.ledger l SET prints = pieces.prints FROM pieces WHERE l.ctid = tid
