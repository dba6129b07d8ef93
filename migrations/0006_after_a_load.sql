-- What may follow a load: a collection that waits for several others, a request that announces a success, and one
-- alert for all the collections that an outage fails. See functions/followers.sql and functions/alert.sql.

ALTER TABLE tidemark.summons DROP full_read, DROP allow_shrink;

ALTER TABLE tidemark.collection
    ADD awaited         text[] NOT NULL DEFAULT '{}', -- its `wait_for`
    ADD webhook_id      text,                         -- a keyed hash of its webhook's address
    ADD outage          text,                         -- the connection whose outage stands for its troubles
    ADD announces       text                          -- which successes its `on_success` is told of; or NULL
        CONSTRAINT announcing_has_a_known_rule CHECK (announces IN ('all', 'changes')),
    ADD has_untold_rows boolean NOT NULL DEFAULT false; -- its rows have changed since `on_success` was last told

-- The collections in a `wait_for` that have succeeded since the waiting one was last asked to run.
CREATE TABLE tidemark.awaited_success (
    collection   text REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE, -- the one that waits
    awaited      text REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    succeeded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (collection, awaited)
);

-- The last outage of each connection that each webhook has been told of.
CREATE TABLE tidemark.outage (
    webhook_id text,
    connection text REFERENCES tidemark.connection ON DELETE CASCADE,
    collection text NOT NULL REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE, -- that its alerts name
    ended_at   timestamptz,
    PRIMARY KEY (webhook_id, connection)
);

-- The connection that a failed run could not use.
CREATE TABLE tidemark.failed_connection (
    run_id     bigint PRIMARY KEY REFERENCES tidemark.run ON DELETE CASCADE,
    connection text NOT NULL REFERENCES tidemark.connection ON DELETE CASCADE
);

ALTER TABLE tidemark.alert
    DROP CONSTRAINT alert_event_is_known,
    ADD CONSTRAINT alert_event_is_known CHECK (event IN ('failed', 'stale', 'recovered', 'succeeded'));
