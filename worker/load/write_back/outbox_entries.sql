-- outbox.sql describes the columns of tidemark_load.outbox. It also says why these statements reach the tables of
-- tidemark_load only by lookups, FULL JOIN and ctid.
--
-- Here `o` is an entry of the outbox, and `offer` is a row of {{offers}}. A row's *origin* is the source's record that
-- it was made from. {{remote}} is SQL for the {key, image} of a row's `origin` in a two-way sync, and else for NULL.

-- name: has_state
-- This is spelled to match the index outbox_open and no other.
((installation::text || collection || ' ' || state) COLLATE "C" = {{literal}} AND (state <> 'sent' OR load IS NOT NULL))

-- name: create_offers
-- Makes the table {{offers}}: each of the run's rows as the entry that it would be.
CREATE UNLOGGED TABLE {{offers}} AS
WITH as_json AS (
    SELECT _tidemark_batch, _tidemark_row, {{is_tombstone}} AS is_tombstone, {{key_texts}}::text[] AS key_texts,
           (SELECT to_json(r.*)::text FROM (SELECT {{columns}}) r) AS record,
           (SELECT nullif(to_jsonb(k.*), '{}') FROM (SELECT {{key}}) k) AS key
    FROM {{rows}} s
    WHERE {{has_rows}}
), with_origins AS (
    SELECT *
    FROM as_json
    FULL JOIN (SELECT _tidemark_batch, _tidemark_row, {{origin}} AS origin FROM {{origins}} s) origins
    USING (_tidemark_batch, _tidemark_row)
    OFFSET 0
), identified AS (
    -- With no key, a row goes by its origin too, since two different ones may be sent alike. An origin that has given
    -- no row has no record, and is left out here.
    SELECT *, sha256(coalesce(textsend(key_texts::text),
                              tidemark_load.print(origin) || tidemark_load.print(record::jsonb))) AS id
    FROM with_origins
    WHERE record IS NOT NULL
), numbered AS (
    SELECT *, row_number() OVER (PARTITION BY id) AS copy FROM identified
)
SELECT id, key, row_number() OVER (ORDER BY _tidemark_batch, _tidemark_row) AS place,
       -- The copies are numbered on from the last earlier copy. Only the first offer of an id looks that up, and the
       -- window hands the answer to the others.
       copy + coalesce(max(CASE WHEN copy = 1 THEN (
           SELECT max(o.copy) FROM tidemark_load.outbox o
           WHERE (o.installation, o.collection, o.id) = ({{collection}}, numbered.id) AND {{is_earlier_copy}}) END)
           OVER (PARTITION BY id), 0) AS copy,
       -- A tombstone is a removal, which has no hash and sends only the key.
       CASE WHEN NOT is_tombstone THEN tidemark_load.print(record::jsonb) END AS print,
       CASE WHEN is_tombstone THEN key::text ELSE record END AS record,
       jsonb_build_object('record', origin, 'key', key_texts) AS letter,
       {{remote}} AS heard
FROM numbered

-- name: enter_offers
-- Judges each offer against its entry, and inserts or updates the entries that change.
WITH looked_up AS (
    -- `o` is the offer's entry, and remote_image is what the other side is known to hold. Either may be NULL.
    SELECT offer.*,
           (SELECT o FROM tidemark_load.outbox o
            WHERE (o.installation, o.collection, o.id, o.copy) = ({{collection}}, offer.id, offer.copy)) AS o,
           CASE WHEN offer.heard IS NOT NULL THEN (
               SELECT h.image FROM tidemark_load.heard h
               WHERE (h.installation, h.collection, h.target_table, h.key) = ({{partner}}, offer.heard->'key'))
           END AS remote_image
    FROM {{offers}} offer
    OFFSET 0
), judged AS (
    SELECT id, copy, key, print, place, record, letter, heard, (o).token AS old_token, (o).record AS old_record,
        (o).print IS NOT DISTINCT FROM print AND (o).id IS NOT NULL AS is_same,
        (o).state IN ('waiting', 'unknown') AS may_have_arrived,

        -- The entry's new state, or NULL to leave it as it is.
        CASE
            -- An entry that was not acknowledged is sent. One that still waits may have arrived, so its successor is
            -- sent whatever the remote image says.
            WHEN (o).state IN ('waiting', 'refused') OR (o).state = 'unknown' AND {{is_replay}}
                THEN 'waiting'
            -- Under `at_most_once`, one version of a row is not sent twice.
            WHEN (o).state = 'unknown'
                THEN CASE WHEN (o).print IS NOT DISTINCT FROM print THEN 'unknown' ELSE 'waiting' END
            -- Under `create_only`, a row that has been sent is not sent again.
            WHEN NOT {{updates}} AND (o).print IS NOT NULL AND print IS NOT NULL
                THEN NULL
            -- The other side has all of these values already, as when the change came from there. The entry is only
            -- brought up to date.
            WHEN print IS NOT NULL AND remote_image || (heard->'image') = remote_image
                THEN CASE WHEN (o).print IS DISTINCT FROM print THEN 'sent' END
            -- The row differs from its remote image, or is new, or has changed since it was sent.
            WHEN remote_image IS NOT NULL OR (o).id IS NULL OR (o).print IS DISTINCT FROM print
                THEN 'waiting'
        END AS state,

        -- The fields that may be left out of the record, and whose columns are as the other side has them.
        ARRAY(SELECT field FROM jsonb_each_text({{optional_fields}}) optional (field, name)
              WHERE remote_image->name = heard->'image'->name) AS unchanged_fields
    FROM looked_up
)
INSERT INTO tidemark_load.outbox AS o (
    installation, collection, id, copy, key, print, token, state, load, is_read, place, record, letter, heard, is_known)
SELECT {{collection}}, id, copy, key, print,
       -- A version that may have arrived is sent again just as it was, and under the same idempotency key.
       CASE WHEN is_same AND may_have_arrived THEN old_token ELSE gen_random_uuid() END,
       state,
       CASE WHEN state <> 'sent' THEN {{staging_name}} END,
       true,
       place,
       -- If an older version may have arrived, the remote image may be out of date, so no field is left out.
       CASE WHEN state = 'sent' THEN NULL
            WHEN is_same AND may_have_arrived THEN old_record
            WHEN may_have_arrived OR unchanged_fields = '{}' THEN record
            ELSE (record::jsonb - unchanged_fields)::text END,
       CASE WHEN state <> 'sent' THEN letter END,
       CASE WHEN state <> 'sent' THEN heard ELSE heard - 'image' END,
       state = 'sent'
FROM judged
WHERE state IS NOT NULL
-- ORDER BY makes all lookups come before the first insertion: they may have been planned as scans of an empty outbox.
ORDER BY place
ON CONFLICT (installation, collection, id, copy) DO UPDATE
SET (print, token, state, load, is_read, record, letter, heard) = (
        excluded.print, excluded.token, excluded.state, excluded.load, true,
        excluded.record, excluded.letter, excluded.heard),
    -- A row that comes back after its removal is new. If the removal got no answer, the row stays in doubt.
    is_known = excluded.is_known OR o.is_known AND NOT (o.print IS NULL AND excluded.print IS NOT NULL AND o.is_in_doubt),
    remote_id = CASE WHEN o.print IS NOT NULL OR o.is_known AND (excluded.print IS NULL OR NOT o.is_in_doubt) THEN o.remote_id END,
    remote_version = CASE WHEN o.print IS NOT NULL OR o.is_known AND (excluded.print IS NULL OR NOT o.is_in_doubt) THEN o.remote_version END,
    -- An entry that keeps its idempotency key keeps its batch and its place, so that its request is the same too.
    place = CASE WHEN o.token = excluded.token AND o.batch IS NOT NULL THEN o.place ELSE excluded.place END,
    batch = CASE WHEN o.token = excluded.token THEN o.batch END

-- name: enter_removals
-- After a complete read, turns each entry with a key that the run has not offered into a removal.
WITH live AS (
    -- The rows that the other side may have. A removal that it has refused is among them, and so is tried again.
    SELECT ctid AS tid, id, state, heard IS NOT NULL AS is_two_way, heard->'key' AS remote_key
    FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{collection}}) AND key IS NOT NULL AND (print IS NOT NULL OR state = 'refused')
), against_offers AS (
    SELECT live.*, offer.id IS NOT NULL AS is_offered
    FROM live FULL JOIN {{offers}} offer ON offer.id = live.id
    OFFSET 0
), read_keys AS (
    SELECT DISTINCT {{remote}}->'key' AS remote_key FROM (SELECT {{origin}} AS origin FROM {{origins}} s) origins
), against_reads AS (
    -- In a two-way sync, a row that was read but not offered is still in the table. It was only skipped, and must stay.
    SELECT o.*, r.remote_key IS NOT NULL AS was_read
    FROM (SELECT * FROM against_offers WHERE NOT is_offered) o FULL JOIN read_keys r ON r.remote_key = o.remote_key
    OFFSET 0
), absent AS (
    -- A row with no remote image left was removed by the two-way partner, because the other side had removed it.
    SELECT tid, is_two_way AND state = 'sent' AND (
               SELECT true FROM tidemark_load.heard h
               WHERE (h.installation, h.collection, h.target_table, h.key) = ({{partner}}, remote_key)) IS NULL
           AS is_gone_already
    FROM against_reads
    WHERE tid IS NOT NULL AND NOT was_read
), forgotten AS (
    DELETE FROM tidemark_load.outbox WHERE ctid IN (SELECT tid FROM absent WHERE is_gone_already)
)
UPDATE tidemark_load.outbox
SET print = NULL, token = gen_random_uuid(), state = 'waiting', load = {{staging_name}}, is_read = false, place = 0,
    batch = NULL, record = key::text, letter = jsonb_build_object('record', 'the removal of ' || key::text)
WHERE ctid IN (SELECT tid FROM absent WHERE NOT is_gone_already)

-- name: count_live_entries
SELECT count(*) FROM tidemark_load.outbox WHERE (installation, collection) = ({{collection}}) AND print IS NOT NULL

-- name: forget_absent_keyless
-- After a complete read, deletes the entries with no key that the run has not offered, unless they are yet to be sent.
WITH keyless AS (
    SELECT ctid AS tid, id, copy
    FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{collection}}) AND key IS NULL AND state <> 'waiting'
), against_offers AS (
    SELECT tid, offer.id IS NOT NULL AS is_offered FROM keyless FULL JOIN {{offers}} offer USING (id, copy) OFFSET 0
)
DELETE FROM tidemark_load.outbox WHERE ctid IN (SELECT tid FROM against_offers WHERE NOT is_offered)

-- name: drop_needless_removals
DELETE FROM tidemark_load.outbox WHERE {{is_waiting}} AND print IS NULL AND NOT is_known AND NOT is_in_doubt

-- name: last_batch
-- The highest number of a batch that may still be sent, or 0.
greatest((SELECT batch FROM tidemark_load.outbox WHERE {{is_waiting}} AND batch > 0 ORDER BY batch DESC LIMIT 1), 0)
