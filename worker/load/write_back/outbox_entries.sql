-- outbox.sql describes the columns of tidemark_load.outbox. It also says why these statements reach the tables of
-- tidemark_load only by lookups, FULL JOIN and ctid.
--
-- Here `o` is an entry of the outbox, `offer` is a row of {{offers}}, and `h` is a remote image.

-- name: tune_session
-- These statements are long, and compiling them would take more time than it saves. They also sort all of a run's rows.
SET LOCAL jit = off;
SELECT set_config('work_mem', '32MB', true) WHERE current_setting('work_mem') = '4MB'

-- name: has_entries
SELECT EXISTS (SELECT FROM tidemark_load.outbox WHERE (installation, collection) = ({{collection}}))::integer

-- name: enter_first_offers
-- Into an empty outbox, where there is nothing to judge an offer against. The offers come in their order.
INSERT INTO tidemark_load.outbox (
    installation, collection, id, copy, key, print, token, state, load, is_read, batch, place, record, letter, is_known,
    field_hashes, sender)
SELECT {{collection}}, id, copy, key, print, gen_random_uuid(), 'waiting', {{staging_name}}, true,
       CASE WHEN print IS NOT NULL THEN (row_number() OVER in_order - 1) / {{rows_in_batch}} + 1 END,
       row_number() OVER in_order, record, letter, false, field_hashes, {{staging_name}}
FROM {{offers}} offer
WINDOW in_order AS (ROWS UNBOUNDED PRECEDING)

-- name: enter_offers
-- Judges each offer against its entry, and inserts or updates the entries that change.
WITH looked_up AS (
    SELECT offer.*,
           (SELECT o FROM tidemark_load.outbox o
            WHERE (o.installation, o.collection, o.id, o.copy) = ({{collection}}, offer.id, offer.copy)) AS o,
           CASE WHEN offer.heard IS NOT NULL THEN (
               SELECT h FROM tidemark_load.heard h
               WHERE (h.installation, h.collection, h.target_table, h.key) = ({{partner}}, offer.heard->'key'))
           END AS h
    FROM (SELECT * FROM {{offers}} offer OFFSET 0) offer
    OFFSET 0
), judged AS (
    SELECT *,
        (o).print IS NOT DISTINCT FROM print AND (o).id IS NOT NULL AS is_same,
        (o).state IN ('waiting', 'unknown') AS may_have_arrived,

        -- A row that comes back after its removal is new, also if that got no answer, and until it has been sent.
        print IS NOT NULL AND (o).id IS NOT NULL
            AND CASE WHEN (o).print IS NULL AND ((o).state = 'sent' OR (o).is_in_doubt) THEN true
                     ELSE NOT (o).is_known AND (o).remote_id IS NOT NULL END AS was_removed,

        -- The entry's new state, or NULL to leave it as it is.
        CASE
            -- A row that was being created has turned up on the other side, where the two-way partner has read it.
            WHEN NOT (o).is_known AND (o).remote_id IS NULL AND (o).print IS NOT NULL AND print IS NOT NULL
                 AND {{creates}} AND (h).image || (heard->'image') = (h).image
                THEN 'sent'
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
            WHEN print IS NOT NULL AND (h).image || (heard->'image') = (h).image
                THEN CASE WHEN (o).print IS DISTINCT FROM print OR (h).remote_id <> coalesce((o).remote_id, '')
                          THEN 'sent' END
            -- The row differs from its remote image, or is new, or has changed since it was sent.
            WHEN (h).image IS NOT NULL OR (o).id IS NULL OR (o).print IS DISTINCT FROM print
                THEN 'waiting'
        END AS state
    FROM looked_up
), entering AS (
    SELECT *,
        row_number() OVER (ORDER BY _tidemark_batch, _tidemark_row) AS place,
        NOT was_removed AND (coalesce((o).is_known, false) OR (h).key IS NOT NULL) AS is_known,

        -- A version that may have arrived is sent again just as it was, and under the same idempotency key.
        is_same AND may_have_arrived AND state <> 'sent' AS is_repeated,

        -- The fields that may be left out of the record, and whose columns are as the other side has them. If an older
        -- version may have arrived, the remote image may be out of date, so no field is left out.
        CASE WHEN (h).key IS NOT NULL AND may_have_arrived IS NOT TRUE AND NOT was_removed THEN ARRAY(
            SELECT field FROM jsonb_each_text({{optional_fields}}) optional (field, name)
            WHERE (h).image->name = heard->'image'->name) END AS needless_fields,

        CASE WHEN field_hashes IS NOT NULL AND print IS NOT NULL AND state <> 'sent' THEN {{changed_fields}} END
            AS changed_fields
    FROM judged
    WHERE state IS NOT NULL
)
INSERT INTO tidemark_load.outbox AS o (
    installation, collection, id, copy, key, print, token, state, load, is_read, batch, place, record, letter, heard,
    is_known, is_in_doubt, remote_id, remote_version, earlier_records, loaded_record, field_hashes, changed_fields,
    sender)
SELECT {{collection}}, id, copy, key, print,
       CASE WHEN is_repeated THEN (o).token ELSE gen_random_uuid() END,
       state,
       CASE WHEN state <> 'sent' THEN {{staging_name}} END,
       true,
       -- An entry that keeps its idempotency key keeps its batch and its place, so that its request is the same too.
       -- Removals get their batches later.
       CASE WHEN is_repeated AND (o).batch IS NOT NULL THEN (o).batch
            WHEN state = 'waiting' AND print IS NOT NULL THEN {{last_batch}} + (place - 1) / {{rows_in_batch}} + 1 END,
       CASE WHEN is_repeated AND (o).batch IS NOT NULL THEN (o).place ELSE place END,
       CASE WHEN state = 'sent' THEN NULL
            WHEN is_repeated THEN (o).record
            WHEN needless_fields <> '{}' THEN (record::jsonb - needless_fields)::text
            ELSE record END,
       CASE WHEN state <> 'sent' THEN letter END,
       CASE WHEN state = 'sent' THEN heard - 'image' - 'created_as' ELSE heard END,
       is_known,
       CASE WHEN (o).is_in_doubt IS NOT TRUE THEN false
            -- A row that is known is in doubt only while it is being removed.
            WHEN is_known THEN print IS NULL AND (o).print IS NULL
            -- What became of an unanswered removal can be found out by the row's id.
            WHEN (o).is_known THEN (o).remote_id IS NULL
            ELSE true END,
       CASE WHEN is_known THEN coalesce((h).remote_id, (o).remote_id, (h).image->>{{id_field}})
            WHEN (o).state <> 'sent' THEN (o).remote_id END,
       CASE WHEN is_known AND (h).key IS NOT NULL THEN (h).remote_version
            WHEN is_known OR (o).state <> 'sent' THEN (o).remote_version END,
       CASE WHEN state <> 'sent' THEN {{earlier_records}} END,
       CASE WHEN state <> 'sent' AND is_known THEN {{loaded_record}} END,
       CASE WHEN print IS NOT NULL THEN field_hashes END,
       changed_fields,
       CASE WHEN state <> 'sent' THEN {{staging_name}} END
-- The window in `entering` makes all lookups come before the first insertion: they may have been planned as scans.
FROM entering
ON CONFLICT (installation, collection, id, copy) DO UPDATE
SET (print, token, state, load, is_read, batch, place, record, letter, heard, is_known, is_in_doubt, remote_id,
     remote_version, earlier_records, loaded_record, field_hashes, changed_fields, sender) = (
    excluded.print, excluded.token, excluded.state, excluded.load, true, excluded.batch, excluded.place,
    excluded.record, excluded.letter, excluded.heard, excluded.is_known, excluded.is_in_doubt, excluded.remote_id,
    excluded.remote_version, excluded.earlier_records, excluded.loaded_record, excluded.field_hashes,
    excluded.changed_fields, excluded.sender)

-- name: changed_fields
-- For a row of `judged`, the fields in which the other side may differ from the offer, as a JSON array.
(SELECT coalesce(jsonb_agg(field), '[]')
 FROM json_object_keys(record::json) field, LATERAL (SELECT {{traced_fields}}::jsonb->>field AS name) traced
 WHERE CASE
     -- What an earlier version was to change may or may not have been changed.
     WHEN (o).state <> 'sent' AND coalesce((o).changed_fields ? field, true) THEN true
     WHEN (h).image ? name THEN (h).image->name IS DISTINCT FROM heard->'image'->name
     WHEN (o).field_hashes IS NULL THEN true
     ELSE (o).field_hashes->field IS DISTINCT FROM field_hashes->field END)

-- name: drop_needless_removals
DELETE FROM tidemark_load.outbox
WHERE {{is_waiting}} AND print IS NULL AND NOT is_known AND NOT is_in_doubt AND remote_id IS NULL
