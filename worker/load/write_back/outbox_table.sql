-- name: is_in_queue
-- This is spelled to match the index outbox_queue and no other.
((installation::text || collection || ' ' || queue) COLLATE "C" = {{literal}} AND queue IS NOT NULL)

-- name: is_waiting
({{is_in_queue_of_run}} AND state = 'waiting')

-- name: earlier_records
-- The column `earlier_records` for the successor of the entry `o`. Of very many, the first ones and the last are kept.
CASE WHEN NOT {{has_versions}} OR (o).state = 'sent' THEN NULL
     WHEN (o).print IS NULL OR (o).state = 'refused' OR (o).record = ANY ((o).earlier_records) THEN (o).earlier_records
     ELSE (o).earlier_records[1:9] || (o).record END

-- name: last_batch
(SELECT batch FROM tidemark_load.outbox WHERE {{has_state}} AND batch > 0 ORDER BY batch DESC LIMIT 1)
