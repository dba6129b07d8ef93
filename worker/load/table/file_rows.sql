-- See outbox.sql for why these statements combine rows only by lookups, FULL JOIN and ctid.

-- name: create_parts
CREATE UNLOGGED TABLE {{parts}} AS
SELECT (value->'part')::bigint AS number, key AS name, coalesce(value->>'ledger', key) AS part
FROM jsonb_each({{positions}}) WHERE value ? 'part'

-- name: index_parts
CREATE UNIQUE INDEX ON {{parts}} (number)

-- name: entries
-- The route's entries in the ledger, and whether this run reads the part of each again.
(SELECT * FROM (
     SELECT l.*, p.part IS NOT NULL AS is_reread
     FROM (SELECT ctid AS tid, part, prints, first_run FROM tidemark_load.ledger l WHERE {{own}}) l
     FULL JOIN (SELECT DISTINCT part FROM {{parts}}) p ON p.part = l.part OFFSET 0) compared
 WHERE tid IS NOT NULL)

-- name: own
(l.installation, l.collection, l.target_table) = ({{owner}})

-- name: forget_if_empty
DELETE FROM tidemark_load.ledger l WHERE {{own}} AND {{is_empty}}

-- name: print
-- Columns that are added later stand last, and are NULL in older rows.
hashtextextended(rtrim(ROW({{values}})::text, ',)'), 0)

-- name: note_given
CREATE UNLOGGED TABLE {{given}} AS
WITH pieces AS (
    SELECT _tidemark_row >> 16 AS piece, array_agg({{print}}) AS prints FROM {{rows}} s WHERE {{is_live}} GROUP BY 1
), named AS (
    SELECT (SELECT part FROM {{parts}} WHERE number = piece >> 24), prints FROM pieces OFFSET 0
)
SELECT part, prints FROM named WHERE part IS NOT NULL

-- name: note_replayed
CREATE UNLOGGED TABLE {{given}} AS
WITH replayed AS (
    SELECT (SELECT d.part FROM tidemark_load.dead_letter d WHERE d.id = s._tidemark_row), {{print}} AS print
    FROM {{rows}} s OFFSET 0
)
SELECT part, array_agg(print) AS prints FROM replayed WHERE part IS NOT NULL GROUP BY part

-- name: before
-- Each print that these parts gave before, as often as they gave it.
(SELECT unnest(prints) AS print FROM {{entries}} entries WHERE is_reread)

-- name: has_before
SELECT EXISTS (SELECT FROM {{before}} before)::integer

-- name: drop_known
WITH brought AS (
    SELECT tid, print, row_number() OVER (PARTITION BY print) AS copy
    FROM (SELECT s.ctid AS tid, {{print}} AS print FROM {{rows}} s) prints
), known AS (
    SELECT print, count(*) AS copies FROM {{before}} before GROUP BY print
), compared AS (
    SELECT tid, copy, copies FROM brought FULL JOIN known USING (print) OFFSET 0
)
DELETE FROM {{rows}} WHERE ctid IN (SELECT tid FROM compared WHERE copy <= copies)

-- name: list_withdrawn
CREATE UNLOGGED TABLE {{withdrawn}} AS
SELECT print, count(*) AS copies FROM (SELECT print FROM {{before}} before EXCEPT {{all}} SELECT unnest(prints) FROM {{given}}) gone
GROUP BY print

-- name: spare_others
-- A key stays while any other part gives it.
WITH others AS (
    SELECT unnest(prints) AS print FROM {{entries}} entries WHERE NOT is_reread
), compared AS (
    SELECT w.ctid AS tid, others.print IS NOT NULL AS is_given FROM {{withdrawn}} w FULL JOIN others USING (print) OFFSET 0
)
DELETE FROM {{withdrawn}} WHERE ctid IN (SELECT tid FROM compared WHERE is_given AND tid IS NOT NULL)

-- name: is_withdrawn
(t.tableoid, t.ctid) IN (
    WITH held AS (
        SELECT t.tableoid AS holder, t.ctid AS tid, {{print}} AS print FROM {{table}} t WHERE {{own}}
    ), compared AS (
        SELECT holder, tid, print, copies FROM held FULL JOIN {{withdrawn}} USING (print) OFFSET 0
    ), found AS (
        SELECT *, row_number() OVER (PARTITION BY print) AS copy FROM compared WHERE tid IS NOT NULL AND copies IS NOT NULL
    )
    SELECT holder, tid FROM found WHERE copy <= copies)

-- name: write_ledger
WITH replaced AS (
    DELETE FROM tidemark_load.ledger WHERE ctid IN (SELECT tid FROM {{entries}} entries WHERE is_reread)
    RETURNING part, prints, first_run
), kept AS (
    SELECT part, unnest(prints) AS print FROM replaced WHERE {{keeps}}
    EXCEPT ALL SELECT part, unnest(prints) FROM {{given}} WHERE {{keeps}}
), dated AS (
    SELECT part, prints, first_run
    FROM (TABLE {{given}} UNION ALL SELECT part, array_agg(print) FROM kept GROUP BY part) pieces
    FULL JOIN (SELECT DISTINCT part, first_run FROM replaced) known USING (part) OFFSET 0
)
INSERT INTO tidemark_load.ledger
SELECT {{owner}}, part, prints, coalesce(first_run, {{run}}) FROM dated WHERE prints IS NOT NULL

-- name: drop_outranked
WITH entries AS MATERIALIZED {{entries}}, reread AS (
    SELECT DISTINCT part, first_run FROM entries WHERE is_reread
), numbered AS (
    SELECT number, part, first_run FROM {{parts}} FULL JOIN reread USING (part) OFFSET 0
), brought AS (
    SELECT s.ctid AS tid, {{print}} AS print, n.part, n.first_run
    FROM {{rows}} s FULL JOIN numbered n ON n.number = s._tidemark_row >> 40 OFFSET 0
), later AS (
    SELECT unnest(prints) AS print, first_run, part FROM entries
    WHERE NOT is_reread AND first_run >= (SELECT min(first_run) FROM reread)
), compared AS (
    SELECT b.tid, (later.first_run, later.part COLLATE "C") > (b.first_run, b.part) AS is_outranked
    FROM (SELECT * FROM brought WHERE tid IS NOT NULL AND first_run IS NOT NULL) b FULL JOIN later USING (print) OFFSET 0
)
DELETE FROM {{rows}} s WHERE ctid IN (SELECT tid FROM compared WHERE is_outranked) AND NOT {{is_newer}}

-- name: respell
WITH spellings AS (
    SELECT DISTINCT {{old}} AS old, {{new}} AS new FROM {{table}} t, LATERAL (SELECT {{values}}) s WHERE {{old}} <> {{new}}
), listed AS (
    SELECT l.ctid AS tid, unnest(prints) AS old FROM tidemark_load.ledger l WHERE {{own}}
), respelled AS (
    SELECT tid, coalesce(new, old) AS print FROM listed FULL JOIN spellings USING (old) OFFSET 0
), pieces AS (
    SELECT tid, array_agg(print) AS prints FROM respelled WHERE tid IS NOT NULL GROUP BY tid
)
UPDATE tidemark_load.ledger l SET prints = pieces.prints FROM pieces WHERE l.ctid = tid
