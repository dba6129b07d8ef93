-- The messages that have landed within the last hour, by which an older message with the same key is known when it comes
-- late from another partition; see worker/load/transform/partition_order.h. A row has many messages of one partition.
CREATE TABLE tidemark_load.recent_message (
    installation   uuid NOT NULL,
    collection     text NOT NULL,
    target_table   text NOT NULL,
    landed_at      timestamptz NOT NULL DEFAULT now(),
    partition_name text NOT NULL,
    latest_time    bigint NOT NULL,
    keys           uuid[] NOT NULL,  -- the hash of each message's key
    times          bigint[] NOT NULL -- when each was sent, in milliseconds since 1970
);
CREATE INDEX ON tidemark_load.recent_message (installation, collection, target_table);

-- Hashes do not compress.
ALTER TABLE tidemark_load.recent_message ALTER keys SET STORAGE EXTERNAL, ALTER times SET STORAGE EXTERNAL;
