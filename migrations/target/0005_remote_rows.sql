-- What the other side of a write-back knows of each row, and calls it. worker/load/write_back/outbox.sql describes the
-- columns.
ALTER TABLE tidemark_load.outbox
    ADD is_known       boolean NOT NULL DEFAULT true,
    ADD is_in_doubt    boolean NOT NULL DEFAULT false,
    ADD doubt_token    uuid,
    ADD remote_id      text,
    ADD remote_version text,
    ADD field_hashes   jsonb,
    ADD changed_fields jsonb;

-- Nothing says whether a row that has not been acknowledged was there before.
UPDATE tidemark_load.outbox SET is_known = false, is_in_doubt = true WHERE state <> 'sent' AND print IS NOT NULL;

-- All removals had the place 0, and were sent in the order of their ids.
UPDATE tidemark_load.outbox o SET place = numbered.place
FROM (SELECT ctid AS tid, row_number() OVER (PARTITION BY installation, collection ORDER BY id) AS place
      FROM tidemark_load.outbox WHERE state <> 'sent' AND place = 0) numbered
WHERE o.ctid = numbered.tid;

-- A run that has filled its outbox notes how many of its rows it has entered.
UPDATE tidemark_load.receipt r
SET prepared = prepared || jsonb_build_object('entered', (
        SELECT count(*) FROM tidemark_load.outbox o
        WHERE (o.installation, o.collection, o.load) = (r.installation, r.collection, r.prepared->>'load') AND is_read))
WHERE prepared IS NOT NULL;

-- One index finds all entries that a run has yet to deal with. Without statistics for a collection, the planner cannot
-- choose between indexes that begin with (installation, collection). A statement that asks by this expression can use
-- no other.
DROP INDEX tidemark_load.outbox_open, tidemark_load.outbox_unsent;
CREATE INDEX outbox_open
ON tidemark_load.outbox ((installation::text || collection || ' ' || state) COLLATE "C", batch, place)
WHERE state <> 'sent' OR load IS NOT NULL;

-- For users: what the other side calls each row that it has.
CREATE VIEW tidemark_load.remote_row AS
SELECT installation, collection, key, remote_id, remote_version
FROM tidemark_load.outbox
WHERE is_known AND key IS NOT NULL;

-- A hash of the address to which the collection has written back; see worker/load/write_back/outbox_address.h.
ALTER TABLE tidemark_load.receipt ADD address text;

-- worker/load/write_back/two_way.sql describes these.
ALTER TABLE tidemark_load.heard
    ADD remote_id      text,
    ADD remote_version text,
    ADD created_as     jsonb;
CREATE INDEX heard_created ON tidemark_load.heard (collection) WHERE created_as IS NOT NULL;

-- A row that has a remote image, and is not in its table, now counts as removed by the user. A row that the table
-- refused was given an image too, and must not.
WITH imaged AS (
    SELECT ctid AS tid, installation, collection, target_table,
           ARRAY(SELECT value FROM jsonb_each_text(key) ORDER BY 1) AS key_values
    FROM tidemark_load.heard
), refused AS (
    SELECT DISTINCT installation, collection, target_table, ARRAY(SELECT unnest(key) ORDER BY 1) AS key_values,
           true AS is_refused
    FROM tidemark_load.dead_letter
), compared AS (
    SELECT tid, is_refused FROM imaged FULL JOIN refused USING (installation, collection, target_table, key_values)
    OFFSET 0
)
DELETE FROM tidemark_load.heard WHERE ctid IN (SELECT tid FROM compared WHERE is_refused);

-- For users: the edits that a two-way sync has overwritten, because the other side had changed the same column.
CREATE TABLE tidemark_load.conflict (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    installation uuid NOT NULL,
    collection   text NOT NULL, -- the one that loads the table
    target_table text NOT NULL,
    key          jsonb NOT NULL,
    column_name  text NOT NULL,
    lost_value   text,
    kept_value   text,
    run_id       bigint NOT NULL,
    found_at     timestamptz NOT NULL DEFAULT now()
);
