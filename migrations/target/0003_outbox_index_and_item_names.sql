-- Finds the next rows of a batch, and a collection's refusals, which a write-back asks for around every request.
--
-- Without statistics for a collection, the planner cannot choose between indexes that begin with (installation,
-- collection), and may read all of the collection's rows each time. A statement that asks by this expression can use no
-- other index.
CREATE INDEX outbox_unsent
ON tidemark_load.outbox ((installation::text || collection || ' ' || state), batch, place, id, copy)
WHERE state <> 'sent';
