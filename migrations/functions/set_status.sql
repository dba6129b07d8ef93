-- What tidemark.status, and the alerts, say of the tables of a table set.
--
-- A table has no runs of its own while its set syncs it, and a run that finds 5,000 tables unchanged must not write a
-- row for each. So the set's last success is stored once, in tidemark.set_success, and holds for every table that is
-- not marked as behind. A table falls behind when a run goes on without it: it is paused, has left the source, or has
-- failed under `land: each`. It then keeps a copy of the last success that it had a share in.
--
-- For example, run 7 syncs the tables a and b, and run 8 fails for b. Now set_success has run 8, and b is behind, with
-- the times of run 7 and the error of run 8. Run 9 syncs both, and only b's mark and set_success are written.

-- Records that the set's run _run has brought its tables up to date, but for those that it found paused or gone, and
-- those in _failures, which is {first name: error}. The caller has locked the set's lease row.
CREATE FUNCTION tidemark.set_status_record(_run bigint, _failures jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    this_run tidemark.run := (SELECT r FROM tidemark.run r WHERE id = _run);
    table_set text := (SELECT first_name FROM tidemark.collection WHERE name = this_run.collection);
    previous tidemark.set_success := (SELECT s FROM tidemark.set_success s WHERE collection = this_run.collection);
BEGIN
    WITH outcome AS MATERIALIZED (
        SELECT t.collection, t.is_behind AS was_behind, _failures->>c.first_name AS error,
               t.run_id IS NOT DISTINCT FROM _run AS has_landed,
               t.gone_at IS NOT NULL OR (t.paused_in = _run AND t.run_id IS DISTINCT FROM _run) IS TRUE AS is_left_out
        FROM tidemark.collection c,
             LATERAL (SELECT * FROM tidemark.set_table WHERE collection = c.name LIMIT 1) t
        WHERE c.family = table_set
    ), caught_up AS (
        UPDATE tidemark.set_table SET is_behind = false, error = NULL
        WHERE collection = ANY (ARRAY(
            SELECT collection FROM outcome WHERE was_behind AND NOT is_left_out AND error IS NULL))
    ), left_behind AS (
        UPDATE tidemark.set_table t
        SET is_behind = true,
            last_run = CASE WHEN outcome.error IS NULL THEN previous.run_id ELSE _run END,
            error = outcome.error,
            last_success_at = CASE WHEN was_behind THEN t.last_success_at ELSE previous.finished_at END,
            complete_to = CASE WHEN was_behind THEN t.complete_to ELSE previous.complete_to END
        FROM outcome
        WHERE t.collection = outcome.collection AND (outcome.error IS NOT NULL OR (is_left_out AND NOT was_behind))
    )
    UPDATE tidemark.run
    SET (tables_covered, tables_unchanged) = (
        SELECT count(*), count(*) FILTER (WHERE NOT has_landed AND outcome.error IS NULL)
        FROM outcome
        WHERE NOT is_left_out)
    WHERE id = _run;

    INSERT INTO tidemark.set_success VALUES (this_run.collection, _run, clock_timestamp(), this_run.planned_at)
    ON CONFLICT (collection) DO UPDATE
    SET (run_id, finished_at, complete_to) = (excluded.run_id, excluded.finished_at, excluded.complete_to);
END $$;

-- Records that a run under `land: each` has landed all tables but those in _failures, which is {first name: error}.
CREATE FUNCTION tidemark.set_status_record_failures(_run bigint, _token bigint, _failures jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    SELECT tidemark.set_status_record(_run, _failures);
$$;

-- Only a run of a table by itself raises an alert for that table. This announces that such a table has recovered, once
-- the set's run _run has ended. Does nothing for any other run.
CREATE FUNCTION tidemark.set_status_review_alerts(_run bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.alert_review(member.name)
    FROM tidemark.run r
    JOIN tidemark.collection table_set ON table_set.name = r.collection
    JOIN tidemark.collection member ON member.family = table_set.first_name
    WHERE r.id = _run AND r.verification IS NULL AND member.announced <> '{}';
END $$;

-- Returns a set's run as its table _table has seen it: as run_describe() does, with only the counts of that table.
CREATE FUNCTION tidemark.set_status_describe_share(_run tidemark.run, _table tidemark.collection) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT tidemark.run_describe_briefly(_run) || jsonb_build_object(
        'tables', jsonb_agg(to_jsonb(t) - 'run_id' ORDER BY target_table),
        'rows_read', sum(rows_read), 'rows_written', sum(rows_written), 'rows_unchanged', sum(rows_unchanged),
        'rows_skipped', sum(rows_skipped), 'rows_superseded', sum(rows_superseded),
        'rows_rejected', sum(rows_rejected), 'rows_deleted', sum(rows_deleted))
    FROM tidemark.run_table t
    WHERE run_id = _run.id AND target_table = ANY (_table.target_tables)
$$;
