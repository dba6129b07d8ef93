-- In all of these, o is the outbox, n what a run offers it, and h what the other side is known to hold.
--
-- The tables of tidemark_load are shared by all collections, and are often read right after they were filled. The
-- planner then takes a collection to have one row, and joins it by a nested loop, which takes quadratic time. So the
-- statements about these tables combine rows only in three ways, none of which depends on that estimate:
--
--   * A subquery that names a whole primary key, to look up one row for each of the run's rows.
--   * A FULL JOIN, to compare two whole sets. PostgreSQL can only hash or merge it. It stands under OFFSET 0 or in a
--     MATERIALIZED query, because a condition from outside would turn it into an ordinary join.
--   * A match on ctid alone, to change the rows that were found in those ways.

-- name: offer
-- With no key, a row goes by its source's record too, since two different ones may be sent alike.
CREATE UNLOGGED TABLE {{offered}} AS
WITH spelled AS (
    SELECT _tidemark_batch, _tidemark_row, {{is_tombstone}} AS is_tombstone, {{letter_key}}::text[] AS letter_key,
           (SELECT to_json(r.*)::text FROM (SELECT {{columns}}) r) AS record,
           (SELECT nullif(to_jsonb(k.*), '{}') FROM (SELECT {{key}}) k) AS key
    FROM {{rows}} s WHERE {{has_rows}}
), traced AS (
    SELECT * FROM spelled
    FULL JOIN (SELECT _tidemark_batch, _tidemark_row, {{origin_of}} AS origin FROM {{origins}} s) origins
    USING (_tidemark_batch, _tidemark_row) OFFSET 0
), named AS (
    SELECT *, sha256(coalesce(textsend(letter_key::text), tidemark_load.print(origin) || tidemark_load.print(record::jsonb))) AS id
    FROM traced WHERE record IS NOT NULL
), numbered AS (
    SELECT *, row_number() OVER (PARTITION BY id) AS copy FROM named
)
SELECT id, key, row_number() OVER (ORDER BY _tidemark_batch, _tidemark_row) AS place,
       copy + coalesce(max(CASE WHEN copy = 1 THEN (
           SELECT max(o.copy) FROM tidemark_load.outbox o
           WHERE (o.installation, o.collection, o.id) = ({{own}}, numbered.id) AND {{counted}}) END)
           OVER (PARTITION BY id), 0) AS copy,
       CASE WHEN NOT is_tombstone THEN tidemark_load.print(record::jsonb) END AS print,
       CASE WHEN is_tombstone THEN key::text ELSE record END AS record,
       jsonb_build_object('record', origin, 'key', letter_key) AS letter, {{heard}} AS heard
FROM numbered

-- name: enter
-- A row that still waits may have arrived, so its successor is sent whatever the other side was heard to hold.
-- ORDER BY makes all lookups come before the first insertion: they may have been planned as scans of an empty outbox.
WITH found AS (
    SELECT n.*,
           (SELECT o FROM tidemark_load.outbox o
            WHERE (o.installation, o.collection, o.id, o.copy) = ({{own}}, n.id, n.copy)) AS o,
           CASE WHEN n.heard IS NOT NULL THEN (
               SELECT h.image FROM tidemark_load.heard h
               WHERE (h.installation, h.collection, h.target_table, h.key) = ({{twin}}, n.heard->'key')) END AS held
    FROM {{offered}} n OFFSET 0
), judged AS (
    SELECT id, copy, key, print, place, record, letter, heard, (o).token AS old_token, (o).record AS old_record,
        (o).print IS NOT DISTINCT FROM print AND (o).id IS NOT NULL AS is_same,
        (o).state IN ('waiting', 'unknown') AS was_open,
        CASE WHEN (o).state IN ('waiting', 'refused') OR (o).state = 'unknown' AND {{is_replay}} THEN 'waiting'
             WHEN (o).state = 'unknown' THEN CASE WHEN (o).print IS NOT DISTINCT FROM print THEN 'unknown' ELSE 'waiting' END
             WHEN NOT {{updates}} AND (o).print IS NOT NULL AND print IS NOT NULL THEN NULL
             WHEN print IS NOT NULL AND held || (heard->'image') = held
                 THEN CASE WHEN (o).print IS DISTINCT FROM print THEN 'sent' END
             WHEN held IS NOT NULL OR (o).id IS NULL OR (o).print IS DISTINCT FROM print THEN 'waiting' END AS state,
        ARRAY(SELECT field FROM jsonb_each_text({{optional}}) optional (field, name)
              WHERE held->name = heard->'image'->name) AS unchanged
    FROM found
)
INSERT INTO tidemark_load.outbox AS o (
    installation, collection, id, copy, key, print, token, state, load, is_read, place, record, letter, heard)
SELECT {{own}}, id, copy, key, print, CASE WHEN is_same AND was_open THEN old_token ELSE gen_random_uuid() END, state,
       CASE WHEN state <> 'sent' THEN {{load}} END, true, place,
       CASE WHEN state = 'sent' THEN NULL WHEN is_same AND was_open THEN old_record
            WHEN was_open OR unchanged = '{}' THEN record ELSE (record::jsonb - unchanged)::text END,
       CASE WHEN state <> 'sent' THEN letter END, CASE WHEN state <> 'sent' THEN heard ELSE heard - 'image' END
FROM judged WHERE state IS NOT NULL ORDER BY place
ON CONFLICT (installation, collection, id, copy) DO UPDATE
SET (print, token, state, load, is_read, record, letter, heard) = (
        excluded.print, excluded.token, excluded.state, excluded.load, true, excluded.record, excluded.letter, excluded.heard),
    place = CASE WHEN o.token = excluded.token AND o.batch IS NOT NULL THEN o.place ELSE excluded.place END,
    batch = CASE WHEN o.token = excluded.token THEN o.batch END

-- name: enter_absent
-- One that the twin has removed is gone from the other side already. One that is still in its table was only skipped.
WITH live AS (
    SELECT ctid AS tid, id, state, heard IS NOT NULL AS has_twin, heard->'key' AS twin_key FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{own}}) AND key IS NOT NULL AND (print IS NOT NULL OR state = 'refused')
), against_offers AS (
    SELECT live.*, n.id IS NOT NULL AS is_offered FROM live FULL JOIN {{offered}} n ON n.id = live.id OFFSET 0
), read_keys AS (
    SELECT DISTINCT {{heard}}->'key' AS twin_key FROM (SELECT {{origin_of}} AS origin FROM {{origins}} s) origins
), against_reads AS (
    SELECT o.*, r.twin_key IS NOT NULL AS was_read
    FROM (SELECT * FROM against_offers WHERE NOT is_offered) o FULL JOIN read_keys r ON r.twin_key = o.twin_key OFFSET 0
), absent AS (
    SELECT tid, has_twin AND state = 'sent' AND (
        SELECT true FROM tidemark_load.heard h
        WHERE (h.installation, h.collection, h.target_table, h.key) = ({{twin}}, twin_key)) IS NULL AS is_echo
    FROM against_reads WHERE tid IS NOT NULL AND NOT was_read
), forgotten AS (
    DELETE FROM tidemark_load.outbox WHERE ctid IN (SELECT tid FROM absent WHERE is_echo)
)
UPDATE tidemark_load.outbox
SET print = NULL, token = gen_random_uuid(), state = 'waiting', load = {{load}}, is_read = false, place = 0, batch = NULL,
    record = key::text, letter = jsonb_build_object('record', 'the removal of ' || key::text)
WHERE ctid IN (SELECT tid FROM absent WHERE NOT is_echo)

-- name: forget_absent
WITH keyless AS (
    SELECT ctid AS tid, id, copy FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{own}}) AND key IS NULL AND state <> 'waiting'
), compared AS (
    SELECT tid, n.id IS NOT NULL AS is_offered FROM keyless FULL JOIN {{offered}} n USING (id, copy) OFFSET 0
)
DELETE FROM tidemark_load.outbox WHERE ctid IN (SELECT tid FROM compared WHERE NOT is_offered)

-- name: count_live
SELECT count(*) FROM tidemark_load.outbox WHERE (installation, collection) = ({{own}}) AND print IS NOT NULL

-- name: forget_unlanded_letters
DELETE FROM tidemark_load.dead_letter
WHERE (installation, collection) = ({{own}})
  AND run_id > coalesce((SELECT run_id FROM tidemark_load.receipt WHERE (installation, collection) = ({{own}})), 0)

-- name: deal
-- A row that already has its batch keeps it, so that a request in bulk is the same on every retry. Removals have
-- batches of their own. What this load's own earlier try had refused is offered again.
WITH open AS (
    SELECT ctid AS tid, id, batch, place, print IS NULL AS removes, state FROM tidemark_load.outbox
    WHERE (installation, collection) = ($1, $2) AND (state = 'waiting' OR state = 'refused' AND load = $3)
), numbered AS (
    SELECT tid, batch IS NULL OR state = 'refused' AS changes,
           coalesce(batch, (SELECT coalesce(max(batch), 0) FROM open) + dense_rank() OVER (
               ORDER BY batch IS NOT NULL, removes, part)) AS batch
    FROM (SELECT *, (row_number() OVER (PARTITION BY batch, removes ORDER BY place, id) - 1) / $4 AS part FROM open) parts
), dealt AS (
    UPDATE tidemark_load.outbox o
    SET batch = n.batch, state = 'waiting', token = CASE WHEN state = 'refused' THEN gen_random_uuid() ELSE token END
    FROM numbered n WHERE o.ctid = n.tid AND n.changes
)
SELECT json_build_object('batches', coalesce(json_agg(DISTINCT batch ORDER BY batch), '[]')) FROM numbered

-- name: describe_refusals
-- This follows every request that had a refusal, so it is spelled to match the index outbox_unsent and no other.
SELECT json_build_object('count', count(*), 'first', min(left(coalesce(key::text, record), 200) || ': ' || reason))
FROM tidemark_load.outbox
WHERE installation::text || collection || ' ' || state = $1 || $2 || ' refused' AND state <> 'sent'
  AND load IS NOT DISTINCT FROM $3

-- name: close
WITH open AS (
    SELECT *, load = $3 AND is_read AS counts FROM tidemark_load.outbox
    WHERE (installation, collection) = ($1, $2) AND (load IS NOT NULL OR state = 'waiting')
), letters AS (
    INSERT INTO tidemark_load.dead_letter (installation, collection, target_table, run_id, record, reason, place, key, print)
    SELECT $1, $2, $4, $5, letter->'record',
           CASE WHEN state = 'unknown' THEN 'its fate is unknown: it was sent, and no answer was heard' ELSE reason END,
           'idempotency key ' || token,
           CASE WHEN jsonb_typeof(letter->'key') = 'array' THEN ARRAY(SELECT jsonb_array_elements_text(letter->'key')) END,
           tidemark_load.print(letter->'record')
    FROM open WHERE state IN ('refused', 'unknown') ORDER BY place
), forgotten AS (
    DELETE FROM tidemark_load.outbox
    WHERE (installation, collection) = ($1, $2) AND load IS NOT NULL AND print IS NULL AND state = 'sent'
), landed AS (
    UPDATE tidemark_load.outbox SET load = NULL, batch = NULL, letter = NULL
    WHERE (installation, collection) = ($1, $2) AND (load IS NOT NULL OR state = 'waiting')
      AND NOT (print IS NULL AND state = 'sent')
)
SELECT json_build_object('written', count(*) FILTER (WHERE counts AND state = 'sent'),
                         'rejected', count(*) FILTER (WHERE counts AND state <> 'sent'),
                         'deleted', count(*) FILTER (WHERE print IS NULL AND state = 'sent'),
                         'unknown', count(*) FILTER (WHERE state = 'unknown'),
                         'waiting', count(*) FILTER (WHERE state = 'waiting'))
FROM open

-- name: forget_all
DELETE FROM tidemark_load.outbox WHERE (installation, collection) = ({{own}})
