-- name: has_state
-- This is spelled to match the index outbox_open and no other.
((installation::text || collection || ' ' || state) COLLATE "C" = {{literal}} AND (state <> 'sent' OR load IS NOT NULL))

-- name: last_batch
(SELECT batch FROM tidemark_load.outbox WHERE {{has_state}} AND batch > 0 ORDER BY batch DESC LIMIT 1)
