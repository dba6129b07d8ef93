-- What `watermark: log` stores. See functions/replication_slot.sql.

-- The setting of that name if the collection follows its source's log, and otherwise NULL.
ALTER TABLE tidemark.collection ADD log_alert_bytes bigint;

-- A row has no foreign key to its collection or its connection, since it must outlive both.
CREATE TABLE tidemark.replication_slot (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name          text NOT NULL,
    first_name    text NOT NULL,                     -- of its collection
    source        text NOT NULL,                     -- the connection's name,
    sealed_id     bigint REFERENCES tidemark.sealed, -- and the settings that reach the slot; NULL for `local`
    run_id        bigint NOT NULL,                   -- the last run that has used it
    is_made       boolean NOT NULL DEFAULT false,    -- until then, it is no loss if the source lacks it

    -- What the last look has found.
    checked_at    timestamptz,
    is_lost       boolean NOT NULL DEFAULT false,
    held_bytes    bigint,
    pending_bytes bigint,
    limit_bytes   bigint, -- the source's max_slot_wal_keep_size; NULL if it has none

    error         text, -- of the last task, if that has failed,
    failing_since timestamptz, -- and when tasks began to
    due_at        timestamptz NOT NULL DEFAULT now() + interval '1 min', -- of the next task
    is_dropping   boolean NOT NULL DEFAULT false, -- a task has been sent out to drop it
    revision      bigint NOT NULL DEFAULT 0 -- grows whenever a task in flight becomes outdated
);
CREATE INDEX replication_slot_by_collection ON tidemark.replication_slot (first_name);

ALTER TABLE tidemark.alert
    DROP CONSTRAINT alert_event_is_known,
    ADD CONSTRAINT alert_event_is_known
        CHECK (event IN ('failed', 'stale', 'recovered', 'succeeded', 'slot_large', 'slot_lost', 'slot_unreachable'));
