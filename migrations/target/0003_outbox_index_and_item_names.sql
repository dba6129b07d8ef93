-- Finds the next rows of a batch, and a collection's refusals, which a write-back asks for around every request.
--
-- Without statistics for a collection, the planner cannot choose between indexes that begin with (installation,
-- collection), and may read all of the collection's rows each time. A statement that asks by this expression can use no
-- other index.
CREATE INDEX outbox_unsent
ON tidemark_load.outbox ((installation::text || collection || ' ' || state), batch, place, id, copy)
WHERE state <> 'sent';

-- An item of for_each was named by its values in clear, and any of them may be a credential. There is no telling here
-- which, so every string in such a name is replaced by a hash. The collection's next run finds its positions by these
-- hashes, and names them anew; see worker/connectors/rest/item_names.h. A file's position has other members than these two.
UPDATE tidemark_load.position
SET item = (
    SELECT string_agg(CASE WHEN piece[1] LIKE '"%' AND piece[1] !~ '^"#[0-9a-f]{16}"$'
                           THEN '"#' || left(encode(sha256(convert_to(piece[1], 'UTF8')), 'hex'), 16) || '"'
                           ELSE piece[1] END, '' ORDER BY n)
    FROM regexp_matches(item, '"(?:[^"\\]|\\.)*"|[^"]+', 'g') WITH ORDINALITY AS pieces (piece, n))
WHERE item LIKE '%=%"%' AND value - 'watermark' - 'resume' = '{}';
