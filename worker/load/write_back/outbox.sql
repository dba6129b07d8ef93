-- The columns of tidemark_load.outbox, whose names are stored and so cannot be changed:
--
--   id        A hash of the row's key or, with no key, of its values.
--   copy      Numbers equal rows that have no key, from 1. With `id`, it identifies an entry.
--   key       The row's key as a JSON object, or NULL.
--   print     A hash of the record that is sent. NULL for a removal.
--   token     The idempotency key.
--   state     See outbox.h.
--   load      The staging name of the run that entered it, until that run or a later one has landed. A row with a key
--             loses it as soon as it has been sent, so that landing need not write the entry again.
--   is_read   It came from a row that was read, and is no removal of an absent row.
--   batch     The batch that sends it, and `place` is its position in the run.
--   sender    The staging name of the run that is to send it. Each run takes over what the one before has left.
--   queue     Where the index outbox_queue lists it: under its sender, or else under its state. It is generated, and is
--             NULL for an entry that was sent and has neither a sender nor a load.
--   record    The JSON text to send.
--   letter    {record, spellings, key, part} for its dead letter, should it need one. If it has no record, the row
--             was sent as it was read, and `record` serves.
--   heard     In a two-way sync, {key, image, created_as} for the row's remote image; see two_way.h.
--
--   is_known         The other side is known to have a row with this key.
--   is_in_doubt      A request to create the row, or if it is known to remove it, may have arrived unanswered.
--   doubt_token      While it is in doubt, the idempotency key of that request. `token` changes with the row's values.
--   remote_id        What the other side calls the row, and `remote_version` is the version that it last gave it.
--                    A row that is not known has them if it came back while its removal was in doubt.
--   earlier_records  For a row with a version, older records that may have arrived unanswered; see OutgoingRow.
--   loaded_record    For a loaded row whose version is not known, its fields as they were loaded; likewise.
--   field_hashes     For a connector that wants to know which fields have changed, {field: a hash of its value}.
--   changed_fields   For that connector, an array of the fields in which the other side may differ. NULL for all.
--
-- A row with a key keeps its sender, its batch and its place when it is sent. Its acknowledgement then changes no
-- indexed column, and PostgreSQL makes it a heap-only update, at a sixth of the cost of another. The entry stays in
-- that run's queue, where only the next run looks once more.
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
-- {{is_waiting}} and its like are conditions from outbox_table_state_sql(). $1 is the run's staging name.

-- name: drop_tombstones
DELETE FROM {{rows}} WHERE _tidemark_deleted

-- name: take_over
-- Makes this run the sender of all entries that are not settled. A worker that was frozen may yet find that it has not
-- sent a refused or an unknown one. That then waits again: in this run's queue, or with no sender if it has landed.
UPDATE tidemark_load.outbox SET sender = $1
WHERE {{is_in_last_queue}} AND state = 'waiting'
   OR {{waits_with_no_sender}}
   OR ({{is_refused}} OR {{is_unknown}}) AND sender IS NOT NULL

-- name: forget_entries
DELETE FROM tidemark_load.outbox WHERE (installation, collection) = ({{collection}})

-- name: forget_images
DELETE FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{partner}})

-- name: forget_unlanded_dead_letters
-- Deletes the dead letters of runs that have filled the outbox, but have never landed. Their rows are being read again.
DELETE FROM tidemark_load.dead_letter
WHERE (installation, collection) = ({{collection}})
  AND run_id > coalesce((SELECT run_id FROM tidemark_load.receipt
                         WHERE (installation, collection) = ({{collection}})), 0)

-- name: count_entered
SELECT count(*) FROM tidemark_load.outbox WHERE ({{is_waiting}} OR {{is_unknown}}) AND load = $1 AND is_read

-- name: send_refused_again
-- What an earlier try of this same run has had refused is sent again. It gets a new idempotency key, or the other side
-- might only repeat its answer.
UPDATE tidemark_load.outbox SET state = 'waiting', token = gen_random_uuid() WHERE {{is_refused}} AND load = $1

-- name: assign_batches
-- Puts the waiting entries that have no batch into new ones of at most {{rows_in_batch}}. An entry that has its batch
-- keeps it, so that a request in bulk is the same on every retry.
WITH unassigned AS (
    -- Removals are numbered apart from rows, so that they have batches of their own.
    SELECT ctid AS tid, print IS NULL AS is_removal,
           row_number() OVER (PARTITION BY print IS NULL ORDER BY place, id) AS place
    FROM tidemark_load.outbox
    WHERE {{is_waiting}} AND batch IS NULL
), numbered AS MATERIALIZED (
    SELECT tid, place,
           {{last_batch}} + dense_rank() OVER (ORDER BY is_removal, (place - 1) / {{rows_in_batch}}) AS batch
    FROM unassigned
)
UPDATE tidemark_load.outbox o SET batch = n.batch, place = n.place FROM numbered n WHERE o.ctid = n.tid

-- name: list_batches
-- Returns {batches}, the numbers of those that have a waiting entry. It takes one step in the index for each.
WITH RECURSIVE found (number) AS (
    SELECT 0
    UNION ALL
    SELECT (SELECT batch FROM tidemark_load.outbox WHERE {{is_waiting}} AND batch > number ORDER BY batch LIMIT 1)
    FROM found WHERE number IS NOT NULL
)
SELECT json_build_object('batches', coalesce(json_agg(number ORDER BY number), '[]')) FROM found WHERE number > 0

-- name: describe_refusals
-- Counts the run's refused entries, and describes one.
SELECT json_build_object('count', count(*), 'first', min(left(coalesce(key::text, record), 200) || ': ' || reason))
FROM tidemark_load.outbox
WHERE {{is_refused}} AND load = $1

-- name: close
-- Settles the entries of this run, and those that failed runs have left. $2 is the run's id.
WITH unlanded AS (
    SELECT ctid AS tid, *, load = $1 AND is_read AS is_row_of_this_run, print IS NULL AND state = 'sent' AS is_removed
    FROM tidemark_load.outbox
    WHERE {{is_waiting}} OR {{is_sent}} OR ({{is_refused}} OR {{is_unknown}}) AND load IS NOT NULL
), undelivered AS (
    SELECT *, coalesce(nullif(letter->'record', 'null'), record::jsonb) AS origin
    FROM unlanded WHERE state IN ('refused', 'unknown')
), dead_letters AS (
    INSERT INTO tidemark_load.dead_letter (
        installation, collection, target_table, run_id, record, spellings, reason, place, part, key, print)
    SELECT {{owner}}, $2, origin, nullif(letter->'spellings', 'null'),
           CASE WHEN state = 'unknown' THEN 'its fate is unknown: it was sent, and no answer was heard' ELSE reason END,
           'idempotency key ' || token, letter->>'part',
           CASE WHEN jsonb_typeof(letter->'key') = 'array'
                THEN ARRAY(SELECT jsonb_array_elements_text(letter->'key')) END,
           tidemark_load.print(origin)
    FROM undelivered
    ORDER BY batch, place
), forgotten AS (
    -- After a removal has been sent, there is nothing left to remember of its row.
    DELETE FROM tidemark_load.outbox WHERE ctid IN (SELECT tid FROM unlanded WHERE is_removed)
), landed AS (
    -- All other entries stay, and no longer belong to any run.
    UPDATE tidemark_load.outbox SET load = NULL, sender = NULL, batch = NULL, letter = NULL
    WHERE ctid IN (SELECT tid FROM unlanded WHERE NOT is_removed)
)
SELECT json_build_object('rejected', count(*) FILTER (WHERE is_row_of_this_run AND state <> 'sent'),
                         'deleted', count(*) FILTER (WHERE is_removed),
                         'unknown', count(*) FILTER (WHERE state = 'unknown'),
                         'waiting', count(*) FILTER (WHERE state = 'waiting'))
FROM unlanded
