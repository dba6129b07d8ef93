-- name: read_samples
-- Returns {metric: [line]}. A line is what follows the metric's name in one sample, as '{collection="orders"} 42'.
-- A collection's name has no character that a label would have to escape. The tables of a set are only counted.
WITH samples AS (
    SELECT metric, format('{collection="%s"%s} %s', collection, label, value) AS line
    FROM tidemark.status s JOIN tidemark.tally t USING (collection)
    LEFT JOIN LATERAL (SELECT finished_at - started_at AS took FROM tidemark.run
                       WHERE collection = s.collection AND state = 'succeeded' AND verification IS NULL
                       ORDER BY id DESC LIMIT 1) last ON true,
    LATERAL (VALUES
        ('runs_total', ',state="succeeded"', runs_succeeded::numeric),
        ('runs_total', ',state="failed"', runs_failed),
        ('runs_total', ',state="cancelled"', runs_cancelled),
        ('rows_read_total', '', rows_read),
        ('rows_written_total', '', rows_written),
        ('rows_deleted_total', '', rows_deleted),
        ('complete_to_timestamp_seconds', '', extract(epoch FROM complete_to)),
        ('lag_seconds', '', lag_seconds),
        ('last_success_timestamp_seconds', '', extract(epoch FROM last_success_at)),
        ('last_success_duration_seconds', '', extract(epoch FROM took)),
        ('next_run_timestamp_seconds', '', extract(epoch FROM next_run_at)),
        ('log_held_bytes', '', log_held_bytes),
        ('log_pending_bytes', '', log_pending_bytes),
        ('log_checked_timestamp_seconds', '', extract(epoch FROM log_checked_at)),
        ('log_warning', '', CASE WHEN replication_slot IS NOT NULL THEN (log_warning IS NOT NULL)::integer END),
        ('running', '', coalesce(state IN ('queued', 'running'), false)::integer),
        ('failing', '', (last_error IS NOT NULL)::integer),
        ('stale', '', stale::integer),
        ('paused', '', paused::integer)) v (metric, label, value)
    WHERE value IS NOT NULL AND table_set IS NULL
    UNION ALL
    SELECT 'tables', format('{collection="%s",state="%s"} %s', table_set, known.state,
                            count(*) FILTER (WHERE judged.state = known.state))
    FROM (SELECT table_set,
                 CASE WHEN gone_at IS NOT NULL THEN 'gone'
                      WHEN last_error IS NOT NULL THEN 'failing'
                      WHEN paused THEN 'paused'
                      ELSE 'ok' END AS state
          FROM tidemark.status WHERE table_set IS NOT NULL OFFSET 0) judged,
         unnest('{ok,failing,paused,gone}'::text[]) known (state)
    GROUP BY table_set, known.state
    UNION ALL
    SELECT 'coordinators', ' ' || count(*) FROM tidemark.coordinator WHERE expires_at > now()
    UNION ALL
    SELECT 'abandoned_replication_slots', ' ' || count(*) FROM tidemark.replication_slot_status WHERE is_abandoned
    UNION ALL
    SELECT 'alerts_pending', ' ' || count(*) FROM tidemark.alert
)
SELECT json_object_agg(metric, lines) FROM (SELECT metric, json_agg(line) AS lines FROM samples GROUP BY metric) grouped
