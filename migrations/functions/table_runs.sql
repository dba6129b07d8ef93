-- The runs of a table set that go table by table: a verification, a replay of dead letters, and a range.
--
-- Such a run reads nothing itself. Its plan names some of the set's tables, and it keeps the set's lease while it
-- starts a run of each, a few at a time. Those have its id in `set_run`. They raise no alerts and start no followers,
-- since the set's run does both when it ends with the sum of their results.
--
--   table_runs_queue()     once the set's run has been planned
--   table_runs_advance()   again and again, until all have ended
--   table_runs_stop()      when the set's run ends, for whatever reason

-- Returns the latest run that _run has started for each table.
CREATE FUNCTION tidemark.table_runs_list(_run bigint) RETURNS SETOF tidemark.run
LANGUAGE sql STABLE AS $$
    SELECT DISTINCT ON (collection) * FROM tidemark.run WHERE set_run = _run ORDER BY collection, id DESC
$$;

-- Queues those tables of _run's set whose first names are in the array _first_names. A table is not queued again if an
-- earlier plan of the run has a run of it that has succeeded, or is still going. A run that loads leaves out
-- the paused tables.
CREATE FUNCTION tidemark.table_runs_queue(_run bigint, _token bigint, _first_names jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_require(_run, _token);
    table_set text := (SELECT first_name FROM tidemark.collection WHERE name = lease_row.collection);
    loads boolean := (SELECT verification IS NULL FROM tidemark.run WHERE id = _run);
    wanted text[];
    paused text[];
    sealed_ids bigint[];
BEGIN
    SELECT array_agg(name) FILTER (WHERE NOT is_left_out), array_agg(name ORDER BY name) FILTER (WHERE is_left_out)
    INTO wanted, paused
    FROM (SELECT name, loads AND paused_for IS NOT DISTINCT FROM 'operator' AS is_left_out
          FROM tidemark.collection
          WHERE family = table_set
            AND first_name = ANY (ARRAY(SELECT jsonb_array_elements_text(_first_names)))) AS named;
    IF paused IS NOT NULL THEN
        PERFORM tidemark.run_add_notices(_run, jsonb_build_array(
            tidemark.table_set_list_names(paused) || ': The table is paused, and was left out.'));
    END IF;

    DELETE FROM tidemark.table_queue WHERE set_run = _run;
    INSERT INTO tidemark.table_queue
    SELECT _run, unnest(wanted)
    EXCEPT
    SELECT _run, collection FROM tidemark.table_runs_list(_run) WHERE state NOT IN ('failed', 'cancelled');
    UPDATE tidemark.run SET tables_covered = coalesce(cardinality(wanted), 0) WHERE id = _run;

    -- history_trim() removes verifications along with the syncs around them, which a table of a set does not have.
    WITH trimmed AS (
        DELETE FROM tidemark.run
        WHERE collection = ANY (wanted) AND set_run <> _run AND verification IS NOT NULL AND finished_at IS NOT NULL
          AND NOT loads
        RETURNING sealed_id
    )
    SELECT array_agg(DISTINCT sealed_id) INTO sealed_ids FROM trimmed;
    PERFORM tidemark.sealed_discard(sealed_ids);
END $$;

-- Makes the findings of the set's verification _run out of those of its tables' runs. Each gets the `collection`, the
-- `run` and the `rows` of its table. After 10,000 keys in all, further tables list none, and their own runs have them.
CREATE FUNCTION tidemark.table_runs_sum_findings(_run bigint) RETURNS void
LANGUAGE sql AS $$
    WITH findings AS (
        SELECT r.collection, n,
               finding || jsonb_build_object('collection', r.collection, 'run', r.id, 'rows', r.verification->'rows')
                   AS finding,
               sum(jsonb_array_length(finding->'keys')) OVER (ORDER BY r.collection, n) AS keys_so_far
        FROM tidemark.table_runs_list(_run) r,
             jsonb_array_elements(r.verification->'tables') WITH ORDINALITY AS found (finding, n)
    )
    UPDATE tidemark.run
    SET verification = jsonb_build_object(
        'limit', verification->'limit',
        'rows', (SELECT coalesce(sum((verification->>'rows')::bigint), 0)
                 FROM tidemark.table_runs_list(_run) WHERE state = 'succeeded'),
        'tables', (SELECT coalesce(jsonb_agg(CASE WHEN keys_so_far > 10000 THEN finding || '{"keys": []}'
                                                  ELSE finding END ORDER BY collection, n), '[]')
                   FROM findings))
    WHERE id = _run AND verification IS NOT NULL
$$;

-- Gives the set's run _run the counts, the notices and the findings of its tables' runs.
CREATE FUNCTION tidemark.table_runs_sum(_run bigint) RETURNS void
LANGUAGE sql AS $$
    -- A run that is being retried has been summed before. Tenants may share a target table.
    DELETE FROM tidemark.run_table WHERE run_id = _run;
    INSERT INTO tidemark.run_table
    SELECT _run, target_table, sum(t.rows_read), sum(t.rows_written), sum(t.rows_unchanged), sum(t.rows_skipped),
           sum(t.rows_superseded), sum(t.rows_rejected), sum(t.rows_deleted)
    FROM tidemark.table_runs_list(_run) r
    JOIN tidemark.run_table t ON t.run_id = r.id
    GROUP BY target_table;

    SELECT tidemark.run_sum_counts(_run), tidemark.table_runs_sum_findings(_run);
    UPDATE tidemark.run
    SET rows_read = (SELECT coalesce(sum(rows_read), 0) FROM tidemark.table_runs_list(_run))
    WHERE id = _run;

    SELECT tidemark.run_add_notices(_run, jsonb_agg(tidemark.table_set_list_names(names) || ': ' || notice))
    FROM (SELECT notice, array_agg(collection ORDER BY collection) AS names
          FROM tidemark.table_runs_list(_run), unnest(notices) AS notice
          GROUP BY notice
          ORDER BY names) AS grouped;
$$;

-- Whether a table's run is a verification that was refused because the table is appended to.
CREATE FUNCTION tidemark.table_runs_is_incomparable(_run tidemark.run) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT _run.verification IS NOT NULL AND _run.error_setting IS NOT DISTINCT FROM 'into.mode'
$$;

-- Returns the error with which the set's run _run is to fail, as {class, message, summary}, or NULL if its tables' runs
-- have all succeeded. A table that cannot be compared is only a notice, unless no table can.
CREATE FUNCTION tidemark.table_runs_judge(_run bigint) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    has_success boolean := EXISTS (SELECT FROM tidemark.run WHERE set_run = _run AND state = 'succeeded');
    failed record;
    headline text;
BEGIN
    PERFORM tidemark.run_add_notices(_run, jsonb_build_array(
        tidemark.table_set_list_names(array_agg(collection ORDER BY collection))
        || ': The table is appended to, and was not compared.'))
    FROM tidemark.table_runs_list(_run) r
    WHERE has_success AND tidemark.table_runs_is_incomparable(r)
    HAVING count(*) > 0;

    SELECT count(*), bool_and(error_class IS NOT DISTINCT FROM 'config') AS is_config,
           array_agg(collection ORDER BY collection) AS names,
           array_agg(collection || ': ' || coalesce(error, 'its run was cancelled') ORDER BY collection) AS reasons
    INTO failed
    FROM tidemark.table_runs_list(_run) r
    WHERE state <> 'succeeded' AND NOT (has_success AND tidemark.table_runs_is_incomparable(r));
    IF failed.count = 0 THEN
        RETURN NULL;
    END IF;

    headline := format('%s of its %s tables failed', failed.count,
                       (SELECT tables_covered FROM tidemark.run WHERE id = _run));
    RETURN jsonb_build_object('class', CASE WHEN failed.is_config THEN 'config' ELSE 'permanent' END,
                              'message', headline || '. ' || array_to_string(failed.reasons[:3], '; '),
                              'summary', headline || ': ' || tidemark.table_set_list_names(failed.names));
END $$;

-- Starts runs of _run's queued tables, until _limit of them are under way. Returns one of:
--
--   {started}     some are under way, of which this call has started so many
--   {succeeded}   all have succeeded, and so has _run, whose lease has been released
--   {error}       all have ended, and the caller is to fail _run with this error
CREATE FUNCTION tidemark.table_runs_advance(_run bigint, _token bigint, _limit integer) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_require(_run, _token);
    this_run tidemark.run := (SELECT r FROM tidemark.run r WHERE id = _run);
    under_way integer := (SELECT count(*) FROM tidemark.run WHERE set_run = _run AND finished_at IS NULL);
    request jsonb := jsonb_build_object('set_run', _run, 'allow_shrink', this_run.allow_shrink) || coalesce(
        this_run.range,
        jsonb_build_object('full', true, 'verification', jsonb_build_object('limit', this_run.verification->'limit')));
    next_tables text[] := ARRAY(SELECT collection FROM tidemark.table_queue WHERE set_run = _run
                                ORDER BY collection LIMIT greatest(_limit - under_way, 0));
    failure jsonb;
BEGIN
    DELETE FROM tidemark.table_queue WHERE set_run = _run AND collection = ANY (next_tables);
    PERFORM tidemark.run_start(name, lease_row.holder, tidemark.lease_left_ms(lease_row), request)
    FROM unnest(next_tables) AS name;
    IF under_way + cardinality(next_tables) > 0 THEN
        RETURN jsonb_build_object('started', cardinality(next_tables));
    END IF;

    PERFORM tidemark.table_runs_sum(_run);
    failure := tidemark.table_runs_judge(_run);
    IF failure IS NOT NULL THEN
        RETURN jsonb_build_object('error', failure);
    END IF;

    PERFORM tidemark.summons_issue(this_run), tidemark.alert_note_success(_run, true)
    WHERE this_run.verification IS NULL;
    PERFORM tidemark.lease_release(lease_row.collection), tidemark.run_finish(_run, 'succeeded', NULL);
    RETURN '{"succeeded": true}';
END $$;

-- Stops the runs that _run has started, now that it has ended. It loses its plan, so that retrying it queues the tables
-- that have not succeeded. Does nothing for any other kind of run. The caller has locked the lease row.
CREATE FUNCTION tidemark.table_runs_stop(_run bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.run SET plan = NULL
    WHERE id = _run AND tables_covered IS NOT NULL AND (range IS NOT NULL OR verification IS NOT NULL);
    IF FOUND THEN
        DELETE FROM tidemark.table_queue WHERE set_run = _run;
        UPDATE tidemark.run SET cancel_requested = true WHERE set_run = _run AND finished_at IS NULL;
    END IF;
END $$;
