-- outbox.sql describes the columns of tidemark_load.outbox. It also says why these statements reach the tables of
-- tidemark_load only by lookups, FULL JOIN and ctid.

-- name: make_removals
-- Turns into removals the entries that {{absent_entries}} gives, as (tid, is_sent, remote_key).
WITH absent AS (
    SELECT tid, remote_key IS NOT NULL AS is_two_way, is_sent,
           (SELECT h FROM tidemark_load.heard h
            WHERE (h.installation, h.collection, h.target_table, h.key) = ({{partner}}, remote_key)) AS h
    FROM ({{absent_entries}}) entries
), judged AS (
    -- A row with no remote image left was removed by the two-way partner, because the other side had removed it.
    SELECT tid, h, is_two_way AND is_sent AND (h).key IS NULL AS is_gone_already FROM absent
), forgotten AS (
    DELETE FROM tidemark_load.outbox WHERE ctid IN (SELECT tid FROM judged WHERE is_gone_already)
)
UPDATE tidemark_load.outbox o
SET print = NULL, token = gen_random_uuid(), state = 'waiting', load = {{staging_name}}, is_read = false, place = 0,
    batch = NULL, record = key::text, letter = jsonb_build_object('record', 'the removal of ' || key::text),
    field_hashes = NULL, changed_fields = NULL, earlier_records = {{earlier_records}},
    loaded_record = {{loaded_record}}, sender = {{staging_name}},
    remote_id = coalesce((h).remote_id, remote_id),
    remote_version = CASE WHEN (h).key IS NULL THEN remote_version ELSE (h).remote_version END
FROM judged
WHERE o.ctid = tid AND NOT is_gone_already

-- name: count_live_entries
SELECT count(*) FROM tidemark_load.outbox WHERE (installation, collection) = ({{collection}}) AND print IS NOT NULL

-- name: absent_entries
-- After a complete read, the entries with a key that is not among the {{ids}} of the run's rows. {{remote}} is SQL for
-- the `heard` of a row's `origin` in a two-way sync, and else for NULL.
WITH live AS (
    -- The rows that the other side may have. A removal that it has refused is among them, and so is tried again.
    SELECT ctid AS tid, id, state = 'sent' AS is_sent, heard->'key' AS remote_key
    FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{collection}}) AND key IS NOT NULL AND (print IS NOT NULL OR state = 'refused')
), against_offers AS (
    SELECT live.*, offer.id IS NOT NULL AS is_offered FROM live FULL JOIN {{ids}} offer ON offer.id = live.id OFFSET 0
), read_keys AS (
    SELECT DISTINCT {{remote}}->'key' AS remote_key FROM (SELECT {{origin}} AS origin FROM {{origins}} s) origins
), against_reads AS (
    -- In a two-way sync, a row that was read but not offered is still in the table. It was only skipped, and must stay.
    SELECT o.*, r.remote_key IS NOT NULL AS was_read
    FROM (SELECT * FROM against_offers WHERE NOT is_offered) o FULL JOIN read_keys r ON r.remote_key = o.remote_key
    OFFSET 0
)
SELECT tid, is_sent, remote_key FROM against_reads WHERE tid IS NOT NULL AND NOT was_read

-- name: spare_rejected_keys
DELETE FROM {{keys}} s WHERE {{letter_key}} IN (SELECT key FROM {{rejects}})

-- name: logged_entries
-- The entries whose keys are among the {{doubted_ids}}, and not among the {{ids}} of the run's rows.
SELECT tid, false AS is_sent, NULL::jsonb AS remote_key
FROM (SELECT (SELECT o.ctid FROM tidemark_load.outbox o
              WHERE (o.installation, o.collection, o.id, o.copy) = ({{collection}}, gone.id, 1) AND o.print IS NOT NULL)
      FROM (SELECT id FROM {{doubted_ids}} doubted EXCEPT SELECT id FROM {{ids}} offered) gone
      OFFSET 0) AS entry (tid)
WHERE tid IS NOT NULL

-- name: create_keys
CREATE UNLOGGED TABLE {{table}} AS
SELECT o.ctid AS _tidemark_entry, k.*
FROM tidemark_load.outbox o, jsonb_to_record(o.key) AS k ({{key_columns}})
WHERE (o.installation, o.collection) = ({{collection}}) AND o.key IS NOT NULL AND o.print IS NOT NULL

-- name: withdrawn_entries
SELECT _tidemark_entry AS tid, false AS is_sent, NULL::jsonb AS remote_key FROM {{keys}} t WHERE {{is_withdrawn}}

-- name: stage_images
-- Makes a table like staging, with a row for each of the {{images}} that has all of the columns {{key}}.
CREATE UNLOGGED TABLE {{staged}} AS
SELECT s.*
FROM (SELECT image, row_number() OVER () AS number FROM {{images}}
      WHERE jsonb_strip_nulls(image) ?& ARRAY(SELECT jsonb_array_elements_text({{key}}))) numbered,
     jsonb_populate_record(NULL::{{staging}}, image || jsonb_build_object(
         '_tidemark_batch', 1, '_tidemark_attempt', 1, '_tidemark_row', number)) s

-- name: enter_unseen_rows
-- Enters the {{offers}} that were made of the {{images}} as rows that the other side has. An image that has given none
-- is of a row that is not this collection's to remove. It is forgotten, so that the partner loads the row again.
WITH entered AS (
    INSERT INTO tidemark_load.outbox (installation, collection, id, copy, key, print, token, state, is_read, heard)
    SELECT {{collection}}, id, copy, key, print, gen_random_uuid(), 'sent', false, heard - 'image'
    FROM {{offers}} offer
    WHERE print IS NOT NULL AND key IS NOT NULL
    ON CONFLICT DO NOTHING
    RETURNING heard->'key' AS key
), compared AS (
    SELECT tid, entered.key IS NOT NULL AS is_entered FROM {{images}} FULL JOIN entered USING (key) OFFSET 0
)
DELETE FROM tidemark_load.heard WHERE ctid IN (SELECT tid FROM compared WHERE NOT is_entered)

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
