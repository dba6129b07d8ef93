-- How each collection follows deletes, as its last successful run found. NULL until there has been one.
ALTER TABLE tidemark.collection ADD deletes text
    CONSTRAINT deletes_is_known CHECK (deletes IN ('every_run', 'complete_reads', 'tombstones', 'never'));

CREATE OR REPLACE VIEW tidemark.status AS
SELECT c.name AS collection,
       latest.id AS run_id,
       latest.state,
       success.finished_at AS last_success_at,
       whole.planned_at AS complete_to,
       with_data.finished_at AS last_data_at,
       coalesce(coalesce(whole.planned_at, c.created_at) + c.stale_after < now(), false) AS stale,
       CASE WHEN ended.state = 'failed' THEN ended.error END AS last_error,
       c.paused_for IS NOT NULL AS paused,
       c.paused_for,
       (SELECT throttled_until FROM tidemark.budget
        WHERE connection = c.source AND throttled_until > now()) AS throttled_until,
       (SELECT cron FROM tidemark.schedule WHERE collection = c.name AND NOT full_read) AS schedule,
       (SELECT min(due_at) FROM tidemark.schedule
        WHERE collection = c.name AND c.paused_for IS NULL AND due_at < '9999-01-01') AS next_run_at,
       c.backfill_of,
       c.source,
       coalesce(c.sink, c.target) AS target,
       c.target_tables,
       c.deletes
FROM tidemark.collection c
LEFT JOIN LATERAL (SELECT id, state FROM tidemark.run
                   WHERE collection = c.name AND verification IS NULL ORDER BY id DESC LIMIT 1) latest ON true
LEFT JOIN LATERAL (SELECT state, error FROM tidemark.run
                   WHERE collection = c.name AND state IN ('succeeded', 'failed') AND verification IS NULL
                   ORDER BY id DESC LIMIT 1) ended ON true
LEFT JOIN LATERAL (SELECT planned_at FROM tidemark.run
                   WHERE collection = c.name AND state = 'succeeded' AND range IS NULL AND NOT is_cut
                     AND verification IS NULL ORDER BY id DESC LIMIT 1) whole ON true
LEFT JOIN LATERAL (SELECT finished_at FROM tidemark.run
                   WHERE collection = c.name AND state = 'succeeded' AND verification IS NULL
                   ORDER BY id DESC LIMIT 1) success ON true
LEFT JOIN LATERAL (SELECT finished_at FROM tidemark.run
                   WHERE collection = c.name AND rows_written + rows_deleted > 0
                   ORDER BY id DESC LIMIT 1) with_data ON true;
