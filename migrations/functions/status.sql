-- The view tidemark.status, with a row for each collection. docs/sql.md describes its columns.
--
-- Users may have made views of their own over it, so it is replaced and never dropped. That means that a new column
-- must come last, and that it may call no function of this schema, since those are dropped for each upgrade.
--
-- A table of a set has three sources for its row: its own runs, what the set's runs have done for it (`share`), and the
-- set's runs since then, which are under way or have failed as a whole.
CREATE OR REPLACE VIEW tidemark.status AS
SELECT c.name AS collection,
       latest.id AS run_id,
       latest.state,
       greatest(success.finished_at, share.last_success_at) AS last_success_at,
       fresh.complete_to,
       greatest(with_data.finished_at, t.last_data_at) AS last_data_at,
       coalesce(coalesce(fresh.complete_to, c.created_at)
                + coalesce(c.stale_after, CASE WHEN t.gone_at IS NULL THEN s.stale_after END) < now(), false) AS stale,
       CASE WHEN ended.state = 'failed' THEN ended.error END AS last_error,
       c.paused_for IS NOT NULL AS paused,
       c.paused_for,
       (SELECT throttled_until FROM tidemark.budget
        WHERE connection = c.source AND throttled_until > now()) AS throttled_until,
       (SELECT cron FROM tidemark.schedule WHERE collection IN (c.name, share.synced_by) AND NOT full_read
        ORDER BY collection <> c.name LIMIT 1) AS schedule,
       (SELECT min(due_at) FROM tidemark.schedule
        WHERE collection IN (c.name, CASE WHEN s.paused_for IS NULL THEN share.synced_by END)
          AND c.paused_for IS NULL AND due_at < '9999-01-01') AS next_run_at,
       c.backfill_of,
       c.source,
       coalesce(c.sink, c.target) AS target,
       c.target_tables,
       c.deletes,
       s.name AS table_set,
       t.gone_at,
       members.tables,
       CASE WHEN watched.is_idle AND watched.quiet_at = fresh.complete_to AND watched.quiet_at > now() - interval '15 s'
            THEN 0
            WHEN fresh.complete_to > now() THEN 0
            ELSE round(extract(epoch FROM now() - fresh.complete_to), 3) END AS lag_seconds,
       slot.name AS replication_slot,
       slot.held_bytes AS log_held_bytes,
       slot.pending_bytes AS log_pending_bytes,
       slot.checked_at AS log_checked_at,
       slot.warning AS log_warning
FROM tidemark.collection c
-- A collection that has moved to another source may have two replication slots for a time.
LEFT JOIN LATERAL (SELECT * FROM tidemark.replication_slot_status WHERE collection = c.name AND c.family IS NULL
                   ORDER BY trouble IS NULL, is_abandoned LIMIT 1) slot ON true
LEFT JOIN tidemark.collection s ON s.first_name = c.family
LEFT JOIN tidemark.set_table t ON t.collection = c.name AND c.family IS NOT NULL
LEFT JOIN tidemark.set_success set_success ON set_success.collection = s.name
LEFT JOIN (SELECT family, count(*)::integer AS tables
           FROM tidemark.collection JOIN tidemark.set_table ON collection = name
           WHERE gone_at IS NULL
           GROUP BY family) members ON members.family = c.first_name
CROSS JOIN LATERAL (
    SELECT CASE WHEN t.gone_at IS NULL AND c.paused_for IS DISTINCT FROM 'operator' THEN s.name END AS synced_by,
           CASE WHEN t.is_behind THEN t.last_run ELSE set_success.run_id END AS run_id,
           CASE WHEN t.error IS NULL THEN 'succeeded' ELSE 'failed' END AS state,
           CASE WHEN t.is_behind THEN t.last_success_at ELSE set_success.finished_at END AS last_success_at,
           CASE WHEN t.is_behind THEN t.complete_to ELSE set_success.complete_to END AS complete_to) share
LEFT JOIN LATERAL (
    SELECT id, state
    FROM ((SELECT id, state FROM tidemark.run
           WHERE collection = c.name AND verification IS NULL ORDER BY id DESC LIMIT 1)
          UNION ALL
          (SELECT id, state FROM tidemark.run
           WHERE collection = share.synced_by AND verification IS NULL AND range IS NULL
             AND id >= coalesce(set_success.run_id, 0)
             AND (id IS DISTINCT FROM set_success.run_id OR finished_at IS NULL)
           ORDER BY id DESC LIMIT 1)
          UNION ALL
          SELECT share.run_id, share.state WHERE share.run_id IS NOT NULL) AS runs
    -- A run of the set that is being retried comes twice.
    ORDER BY id DESC, state IN ('queued', 'running') DESC
    LIMIT 1) latest ON true
LEFT JOIN LATERAL (
    SELECT state, error
    FROM ((SELECT id, state, error FROM tidemark.run
           WHERE collection = c.name AND state IN ('succeeded', 'failed') AND verification IS NULL AND range IS NULL
           ORDER BY id DESC LIMIT 1)
          UNION ALL
          -- A range or a replay that fails is a trouble, but one that succeeds does not show that a sync would.
          SELECT *
          FROM (SELECT id, state, error FROM tidemark.run
                WHERE collection = c.name AND state IN ('succeeded', 'failed') AND verification IS NULL
                ORDER BY id DESC LIMIT 1) AS last_ended
          WHERE state = 'failed'
          UNION ALL
          (SELECT id, state, error FROM tidemark.run
           WHERE collection = share.synced_by AND state IN ('succeeded', 'failed') AND verification IS NULL
             AND range IS NULL AND id > coalesce(set_success.run_id, 0)
           ORDER BY id DESC LIMIT 1)
          UNION ALL
          SELECT share.run_id, share.state, t.error WHERE share.run_id IS NOT NULL) AS runs
    WHERE t.gone_at IS NULL
    ORDER BY id DESC
    LIMIT 1) ended ON true
LEFT JOIN LATERAL (SELECT planned_at FROM tidemark.run
                   WHERE collection = c.name AND state = 'succeeded' AND range IS NULL AND NOT is_cut
                     AND verification IS NULL ORDER BY id DESC LIMIT 1) whole ON true
LEFT JOIN LATERAL (SELECT finished_at FROM tidemark.run
                   WHERE collection = c.name AND state = 'succeeded' AND verification IS NULL
                   ORDER BY id DESC LIMIT 1) success ON true
LEFT JOIN LATERAL (SELECT finished_at FROM tidemark.run
                   WHERE collection = c.name AND rows_written + rows_deleted > 0
                   ORDER BY id DESC LIMIT 1) with_data ON true
-- A continuous schedule starts no run while its source has nothing new, and notes every few seconds that this is so.
LEFT JOIN LATERAL (
    SELECT max(quiet_at) AS quiet_at, bool_or(due_at > now() AND l.run_id IS NULL AND c.paused_for IS NULL
                                              AND s.paused_for IS NULL) AS is_idle
    FROM tidemark.schedule JOIN tidemark.lease l USING (collection)
    WHERE collection IN (c.name, CASE WHEN NOT t.is_behind THEN share.synced_by END) AND cron = 'continuous'
) watched ON true
CROSS JOIN LATERAL (SELECT greatest(whole.planned_at, share.complete_to, watched.quiet_at) AS complete_to) fresh;
