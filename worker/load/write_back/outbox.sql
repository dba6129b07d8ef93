-- The columns of tidemark_load.outbox, whose names are stored and so cannot be changed:
--
--   id        A hash of the row's key or, with no key, of its values.
--   copy      Numbers equal rows that have no key, from 1. With `id`, it identifies an entry.
--   key       The row's key as a JSON object, or NULL.
--   print     A hash of the record that is sent. NULL for a removal.
--   token     The idempotency key.
--   state     See outbox.h.
--   load      The staging name of the run that entered it, until that run or a later one has landed.
--   is_read   It came from a row that was read, and is no removal of an absent row.
--   batch     The batch that sends it, and `place` is its position in the run.
--   record    The JSON text to send.
--   letter    {record, key} for its dead letter, should it need one.
--   heard     In a two-way sync, {key, image} for the row's remote image; see two_way.h.
--
-- The tables of tidemark_load are shared by all collections, and are often read right after they were filled. The
-- planner then takes a collection to have one row, and joins it by a nested loop, which takes quadratic time. So the
-- statements about these tables combine rows only in three ways, none of which depends on that estimate:
--
--   * A subquery that names a whole primary key, to look up one row for each of the run's rows.
--   * A FULL JOIN, to compare two whole sets. PostgreSQL can only hash or merge it. It stands under OFFSET 0 or in a
--     MATERIALIZED query, because a condition from outside would turn it into an ordinary join.
--   * A match on ctid alone, to change the rows that were found in those ways.
--
-- In the statements with parameters, $1 is the installation, $2 the collection, and $3 the run's staging name.

-- name: drop_tombstones
DELETE FROM {{rows}} WHERE _tidemark_deleted

-- name: forget_entries
DELETE FROM tidemark_load.outbox WHERE (installation, collection) = ({{collection}})

-- name: forget_unlanded_dead_letters
-- Deletes the dead letters of runs that have filled the outbox, but have never landed. Their rows are being read again.
DELETE FROM tidemark_load.dead_letter
WHERE (installation, collection) = ({{collection}})
  AND run_id > coalesce((SELECT run_id FROM tidemark_load.receipt
                         WHERE (installation, collection) = ({{collection}})), 0)

-- name: assign_batches
-- Puts the entries that are to be sent into batches of at most $4, and returns {batches}, the numbers of those.
WITH unsent AS (
    -- What an earlier try of this same run has had refused is sent again.
    SELECT ctid AS tid, id, batch, place, print IS NULL AS is_removal, state
    FROM tidemark_load.outbox
    WHERE (installation, collection) = ($1, $2) AND (state = 'waiting' OR state = 'refused' AND load = $3)
), sliced AS (
    -- Removals are sliced apart from rows, so that they have batches of their own.
    SELECT *, (row_number() OVER (PARTITION BY batch, is_removal ORDER BY place, id) - 1) / $4 AS slice
    FROM unsent
), numbered AS (
    -- An entry that already has its batch keeps it, so that a request in bulk is the same on every retry. The slices of
    -- the others are numbered on from the highest batch.
    SELECT tid, batch IS NULL OR state = 'refused' AS needs_update,
           coalesce(batch, (SELECT coalesce(max(batch), 0) FROM unsent)
                           + dense_rank() OVER (ORDER BY batch IS NOT NULL, is_removal, slice)) AS batch
    FROM sliced
), assigned AS (
    -- A refused entry gets a new idempotency key, or the other side might only repeat its answer.
    UPDATE tidemark_load.outbox o
    SET batch = n.batch,
        state = 'waiting',
        token = CASE WHEN state = 'refused' THEN gen_random_uuid() ELSE token END
    FROM numbered n
    WHERE o.ctid = n.tid AND n.needs_update
)
SELECT json_build_object('batches', coalesce(json_agg(DISTINCT batch ORDER BY batch), '[]')) FROM numbered

-- name: describe_refusals
-- Counts the run's refused entries, and describes one. This follows every request that had a refusal, so its condition
-- is spelled to match the index outbox_unsent and no other.
SELECT json_build_object('count', count(*), 'first', min(left(coalesce(key::text, record), 200) || ': ' || reason))
FROM tidemark_load.outbox
WHERE installation::text || collection || ' ' || state = $1 || $2 || ' refused' AND state <> 'sent'
  AND load IS NOT DISTINCT FROM $3

-- name: close
-- Settles the entries of this run, and those that failed runs have left. $4 is the table's label, and $5 the run's id.
WITH unlanded AS (
    SELECT *, load = $3 AND is_read AS is_row_of_this_run
    FROM tidemark_load.outbox
    WHERE (installation, collection) = ($1, $2) AND (load IS NOT NULL OR state = 'waiting')
), dead_letters AS (
    INSERT INTO tidemark_load.dead_letter (
        installation, collection, target_table, run_id, record, reason, place, key, print)
    SELECT $1, $2, $4, $5, letter->'record',
           CASE WHEN state = 'unknown' THEN 'its fate is unknown: it was sent, and no answer was heard' ELSE reason END,
           'idempotency key ' || token,
           CASE WHEN jsonb_typeof(letter->'key') = 'array'
                THEN ARRAY(SELECT jsonb_array_elements_text(letter->'key')) END,
           tidemark_load.print(letter->'record')
    FROM unlanded
    WHERE state IN ('refused', 'unknown')
    ORDER BY place
), forgotten AS (
    -- After a removal has been sent, there is nothing left to remember of its row.
    DELETE FROM tidemark_load.outbox
    WHERE (installation, collection) = ($1, $2) AND load IS NOT NULL AND print IS NULL AND state = 'sent'
), landed AS (
    -- All other entries stay, and no longer belong to any run.
    UPDATE tidemark_load.outbox SET load = NULL, batch = NULL, letter = NULL
    WHERE (installation, collection) = ($1, $2) AND (load IS NOT NULL OR state = 'waiting')
      AND NOT (print IS NULL AND state = 'sent')
)
SELECT json_build_object('written', count(*) FILTER (WHERE is_row_of_this_run AND state = 'sent'),
                         'rejected', count(*) FILTER (WHERE is_row_of_this_run AND state <> 'sent'),
                         'deleted', count(*) FILTER (WHERE print IS NULL AND state = 'sent'),
                         'unknown', count(*) FILTER (WHERE state = 'unknown'),
                         'waiting', count(*) FILTER (WHERE state = 'waiting'))
FROM unlanded
