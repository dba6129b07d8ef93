-- name: list_results
SELECT json_build_array(batch, attempt, rows_read, series,
                        CASE WHEN bool_or(accumulator ? 'voids') OVER (PARTITION BY series) THEN 0
                             ELSE dense_rank() OVER (ORDER BY accumulator->>'listing') END),
       accumulator
FROM tidemark.batch_results($1)
ORDER BY series, batch
