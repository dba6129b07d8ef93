-- name: list_batch_results
-- The finished batches of run $1 in source order, each as a BatchResult and its accumulator.
--
-- A batch and the remainders that continue it are one chain, and `series` numbers the chains in source order. Chains
-- whose accumulators name the same `listing` may hold the same row, and so get one group. If any batch of a chain has
-- `voids`, all rows of the chain are discarded, and it is in no group.
WITH results AS (
    SELECT batch, attempt, rows_read, series, accumulator,
           bool_or(accumulator ? 'voids') OVER (PARTITION BY series) AS is_discarded,
           dense_rank() OVER (ORDER BY accumulator->>'listing') AS overlap_group
    FROM tidemark.batch_results($1)
)
SELECT json_build_object('batch', batch, 'attempt', attempt, 'rows', rows_read, 'first', series,
                         'group', CASE WHEN is_discarded THEN 0 ELSE overlap_group END, 'discarded', is_discarded),
       accumulator
FROM results
ORDER BY series, batch
