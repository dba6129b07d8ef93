-- Lets an acknowledgement change an entry of the outbox within its page, and touch no index. For that the page needs
-- room, and no indexed column may change. worker/load/write_back/outbox.sql describes the columns.
DROP INDEX tidemark_load.outbox_open;
ALTER TABLE tidemark_load.outbox SET (fillfactor = 60), ADD sender text;

-- What a run has left unsettled is with the last run that filled the outbox, which may yet be resumed.
UPDATE tidemark_load.outbox o
SET sender = (SELECT prepared->>'load' FROM tidemark_load.receipt r
              WHERE (r.installation, r.collection) = (o.installation, o.collection))
WHERE state = 'waiting' OR state <> 'sent' AND load IS NOT NULL;

ALTER TABLE tidemark_load.outbox ADD queue text GENERATED ALWAYS AS (
    CASE WHEN state IN ('waiting', 'sent') AND sender IS NOT NULL THEN sender
         WHEN state <> 'sent' OR load IS NOT NULL THEN state END) STORED;

-- Without statistics for a collection, the planner cannot choose between indexes that begin with (installation,
-- collection). A statement that asks by this expression can use no other.
CREATE INDEX outbox_queue
ON tidemark_load.outbox ((installation::text || collection || ' ' || queue) COLLATE "C", batch, place)
WHERE queue IS NOT NULL;
