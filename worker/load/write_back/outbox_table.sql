-- name: has_state
-- This is spelled to match the index outbox_open and no other.
((installation::text || collection || ' ' || state) COLLATE "C" = {{literal}} AND (state <> 'sent' OR load IS NOT NULL))

-- name: earlier_records
-- The column `earlier_records` for the successor of the entry `o`. Of very many, the first ones and the last are kept.
CASE WHEN NOT {{has_versions}} OR (o).state = 'sent' THEN NULL
     WHEN (o).print IS NULL OR (o).state = 'refused' OR (o).record = ANY ((o).earlier_records) THEN (o).earlier_records
     ELSE (o).earlier_records[1:9] || (o).record END

-- name: last_batch
(SELECT batch FROM tidemark_load.outbox WHERE {{has_state}} AND batch > 0 ORDER BY batch DESC LIMIT 1)
