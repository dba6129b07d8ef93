-- name: get_collection
-- A collection's row of tidemark.status, and what else can be said of it without unsealing its settings.
SELECT to_jsonb(s) || jsonb_build_object(
    'source_type', source.type, 'target_type', target.type, 'followers', c.followers,
    'stale_after_ms', (extract(epoch FROM c.stale_after) * 1000)::bigint)
FROM tidemark.status s
JOIN tidemark.collection c ON c.name = s.collection
JOIN tidemark.connection source ON source.name = s.source
JOIN tidemark.connection target ON target.name = s.target
WHERE s.collection = $1

-- name: list_recent_runs
-- Returns {collection: its latest $2 runs} for the names in the array $1.
SELECT coalesce(json_object_agg(c.name, (
    SELECT coalesce(json_agg(r), '[]')
    FROM (SELECT id AS run, state, rows_written FROM tidemark.run
          WHERE collection = c.name ORDER BY id DESC LIMIT $2) r)), '{}')
FROM tidemark.collection c WHERE c.name IN (SELECT jsonb_array_elements_text($1))

-- name: list_batches
-- Up to $4 batches of run $1 that have been tried, after batch $2. With an earlier `as_of` in $3, only those that may
-- have changed since. A change gets its time before it commits, so `as_of` lags the clock. An attempt that has not
-- ended can become void without any time being stored, so its batch is always listed.
SELECT json_build_object('as_of', now() - interval '2 s', 'batches', (
    SELECT coalesce(json_agg(tried), '[]') FROM (
        SELECT b.batch, b.state, tidemark.batch_describe_attempt(b) || b.earlier AS attempts,
               (SELECT rows_read FROM tidemark.read_batch_result WHERE run_id = $1 AND batch = b.batch)
        FROM tidemark.batch b
        WHERE b.run_id = $1 AND b.batch > $2 AND b.attempt > 0 AND coalesce(b.ended_at >= $3::timestamptz, true)
        ORDER BY b.batch LIMIT $4) tried))
FROM tidemark.run WHERE id = $1
