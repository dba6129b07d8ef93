-- The replication slots that collections with `watermark: log` have at their sources.
--
-- A slot makes its source keep log, and can fill the disk there. So a run enters it in tidemark.replication_slot before
-- it makes anything, and the row stays until the slot is known to be gone. The row keeps the connection's settings, by
-- which the slot can be reached after the collection and the connection have been removed.
--
-- A slot is *abandoned* if its collection is gone, no longer follows the log, or now has other connection settings.
-- Coordinators claim the rows that are due, and have a worker carry out one task for each:
--
--   the slot is                         the worker
--   in use                              measures it
--   abandoned                           drops it, with its publication
--   abandoned for other settings        first finds out whether they lead to the same database, as after a change of
--                                       password. If so, it only measures the slot, and the row gets the new settings

-- A row for each slot. `trouble` is the event of its alert, and `warning` says the same for a person. The warning goes
-- to webhooks, so it quotes no error. Like tidemark.status, this view may call no function of this schema.
CREATE OR REPLACE VIEW tidemark.replication_slot_status AS
SELECT r.id,
       r.name,
       c.name AS collection,
       r.source,
       r.is_made,
       is_abandoned,
       r.held_bytes,
       r.pending_bytes,
       r.limit_bytes,
       r.checked_at,
       r.error,
       trouble,
       format('The replication slot %s at %s ', r.name, r.source) || CASE
           WHEN trouble IS NULL THEN NULL
           WHEN is_abandoned THEN 'is no longer used, but could not be dropped. It holds the log there until it is.'
           WHEN trouble = 'slot_unreachable' THEN 'could not be looked at for an hour, and may hold a lot of log.'
           WHEN trouble = 'slot_lost' THEN 'has been lost. The next run makes a new one, and reads all rows.'
           WHEN is_near_limit
               THEN format('holds %s of log, and the server gives it up at %s. Run the collection before then.',
                           pg_size_pretty(r.held_bytes), pg_size_pretty(r.limit_bytes))
           ELSE format('holds %s of log on the disk there. Run or remove the collection, or raise log_alert_bytes.',
                       pg_size_pretty(r.held_bytes))
       END AS warning
FROM tidemark.replication_slot r
LEFT JOIN tidemark.collection c USING (first_name)
LEFT JOIN tidemark.connection present ON present.name = c.source
CROSS JOIN LATERAL (
    SELECT c.log_alert_bytes IS NULL OR present.sealed_id IS DISTINCT FROM r.sealed_id AS is_abandoned,
           r.held_bytes >= r.limit_bytes / 2 AS is_near_limit) facts
CROSS JOIN LATERAL (
    SELECT CASE WHEN is_abandoned THEN CASE WHEN r.is_dropping AND r.error IS NOT NULL THEN 'slot_unreachable' END
                WHEN r.failing_since < now() - interval '1 hour' THEN 'slot_unreachable'
                WHEN r.is_lost THEN 'slot_lost'
                WHEN is_near_limit OR r.held_bytes >= c.log_alert_bytes THEN 'slot_large' END AS trouble) judged;

-- Forgets a slot.
CREATE FUNCTION tidemark.replication_slot_forget(_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    old_sealed_id bigint;
BEGIN
    DELETE FROM tidemark.replication_slot WHERE id = _id RETURNING sealed_id INTO old_sealed_id;
    PERFORM tidemark.sealed_discard(ARRAY[old_sealed_id]);
END $$;

-- Records what a run is doing with its slot _name. _source_version is the one that run_adopt() gave the run. _step is:
--
--   preparing   the source has no such slot, and the run may be about to make it
--   using       the source has it
--   made        the run has just made it
--   removed     the run has no use for it, and has dropped it
CREATE FUNCTION tidemark.replication_slot_note(_run bigint, _token bigint, _source_version bigint, _name text,
                                               _step text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    owner_name text := (tidemark.lease_require(_run, _token)).collection;
    owner tidemark.collection := (SELECT c FROM tidemark.collection c WHERE name = owner_name);
    run_source text := (SELECT source FROM tidemark.run WHERE id = _run);
    settings_id bigint := nullif(_source_version, 0);
    slot_id bigint := (SELECT id FROM tidemark.replication_slot
                       WHERE first_name = owner.first_name AND sealed_id IS NOT DISTINCT FROM settings_id);
BEGIN
    IF _step = 'removed' THEN
        PERFORM tidemark.replication_slot_forget(slot_id), tidemark.alert_review(owner.name) WHERE slot_id IS NOT NULL;
        RETURN;
    END IF;

    IF slot_id IS NULL THEN
        -- Settings that have been replaced since the run began are gone, and nothing could reach a slot made with them.
        IF NOT EXISTS (SELECT FROM tidemark.connection
                       WHERE name = run_source AND sealed_id IS NOT DISTINCT FROM settings_id) THEN
            IF _step <> 'preparing' THEN
                RETURN;
            END IF;
            RAISE 'the connection "%" has changed during the run', run_source
                USING ERRCODE = 'TM003', HINT = 'Run the collection again.';
        END IF;

        INSERT INTO tidemark.replication_slot (name, first_name, source, sealed_id, run_id)
        VALUES (_name, owner.first_name, run_source, settings_id, _run)
        RETURNING id INTO slot_id;
    END IF;

    UPDATE tidemark.replication_slot
    SET run_id = _run,
        is_made = is_made OR _step <> 'preparing',
        is_dropping = false,
        revision = revision + (is_dropping OR _step = 'made')::integer,
        due_at = CASE WHEN _step = 'made' THEN now() ELSE due_at END
    WHERE id = slot_id;
END $$;

-- Returns the slots that need a task, each as {id, revision, name, drops, source, target}. No other coordinator's round
-- gets them for _ttl_ms. The connection `target` is there if the collection still follows the log, with other settings.
-- _which is 'due' for a coordinator's own round, or else 'abandoned' or 'all', whether or not those are due.
CREATE FUNCTION tidemark.replication_slot_claim(_which text, _ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE sql AS $$
    UPDATE tidemark.replication_slot r
    SET due_at = clock_timestamp() + _ttl_ms * interval '1 ms',
        is_dropping = s.is_abandoned,
        revision = revision + 1
    FROM tidemark.replication_slot_status s
    LEFT JOIN tidemark.collection c ON c.name = s.collection AND c.log_alert_bytes IS NOT NULL
    WHERE s.id = r.id
      AND CASE _which WHEN 'all' THEN true
                      WHEN 'abandoned' THEN s.is_abandoned AND (r.error IS NULL OR r.due_at <= now() OR NOT is_dropping)
                      ELSE r.due_at <= now() OR (s.is_abandoned AND NOT r.is_dropping) END
      -- A run that began with the old settings may still need the slot, or be about to make it.
      AND NOT (s.is_abandoned AND EXISTS (SELECT FROM tidemark.lease WHERE run_id = r.run_id AND expires_at > now()))
    RETURNING jsonb_strip_nulls(jsonb_build_object(
        'id', r.id,
        'revision', r.revision,
        'name', r.name,
        'drops', r.is_dropping,
        'source', jsonb_build_object('name', r.source, 'type', 'postgres')
                  || coalesce(tidemark.sealed_describe(r.sealed_id), '{}'),
        'target', CASE WHEN s.is_abandoned THEN tidemark.connection_describe(c.source) END,
        'target_version', (SELECT sealed_id FROM tidemark.connection WHERE name = c.source)));
$$;

-- Gives a slot the present settings of its collection's source, which were found to lead to the same database. Does
-- nothing if those are no longer of _version. A row that a run has since entered under them is forgotten.
CREATE FUNCTION tidemark.replication_slot_carry_over(_slot tidemark.replication_slot, _version bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    present text;
BEGIN
    SELECT s.name INTO present
    FROM tidemark.collection c JOIN tidemark.connection s ON s.name = c.source
    WHERE c.first_name = _slot.first_name AND s.sealed_id IS NOT DISTINCT FROM _version
    FOR SHARE OF s;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    PERFORM tidemark.replication_slot_forget(id)
    FROM tidemark.replication_slot
    WHERE first_name = _slot.first_name AND id <> _slot.id AND sealed_id IS NOT DISTINCT FROM _version;

    UPDATE tidemark.replication_slot
    SET source = present,
        sealed_id = _version,
        run_id = coalesce((SELECT l.run_id FROM tidemark.lease l JOIN tidemark.collection c ON c.name = l.collection
                           WHERE c.first_name = _slot.first_name), run_id)
    WHERE id = _slot.id;
    PERFORM tidemark.sealed_discard(ARRAY[_slot.sealed_id]);
END $$;

-- Records the outcome of the task for a _claim of replication_slot_claim(), which is either the worker's SlotReport or
-- an _error. The next task is due in a minute.
CREATE FUNCTION tidemark.replication_slot_store(_claim jsonb, _report jsonb, _error text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    owner text := (SELECT collection FROM tidemark.replication_slot_status WHERE id = (_claim->>'id')::bigint);
    slot tidemark.replication_slot;
BEGIN
    PERFORM FROM tidemark.lease WHERE collection = owner FOR UPDATE;
    UPDATE tidemark.replication_slot
    SET error = _error,
        failing_since = CASE WHEN _error IS NOT NULL THEN coalesce(failing_since, now()) END,
        is_dropping = is_dropping AND _error IS NOT NULL,
        due_at = now() + interval '1 min'
    WHERE id = (_claim->>'id')::bigint AND revision = (_claim->>'revision')::bigint
    RETURNING * INTO slot;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    IF _report @> '{"is_dropped": true}' THEN
        PERFORM tidemark.replication_slot_forget(slot.id);
    ELSIF _error IS NULL THEN
        UPDATE tidemark.replication_slot
        SET checked_at = now(),
            is_lost = is_made AND NOT _report @> '{"is_usable": true}',
            held_bytes = coalesce((_report->'held_bytes')::bigint, 0),
            pending_bytes = coalesce((_report->'pending_bytes')::bigint, 0),
            limit_bytes = CASE WHEN _report @> '{"has_limit": true}'
                               THEN coalesce((_report->'limit_bytes')::bigint, 0) END
        WHERE id = slot.id;
        PERFORM tidemark.replication_slot_carry_over(slot, (_claim->>'target_version')::bigint) WHERE _claim ? 'target';
    END IF;

    PERFORM tidemark.alert_review(owner);
END $$;

-- Forgets the abandoned slots called _name, on an operator's word. Returns whether there was any.
CREATE FUNCTION tidemark.replication_slot_give_up(_name text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    owner text := (SELECT collection FROM tidemark.replication_slot_status WHERE name = _name LIMIT 1);
BEGIN
    PERFORM FROM tidemark.lease WHERE collection = owner FOR UPDATE;
    PERFORM tidemark.replication_slot_forget(id)
    FROM tidemark.replication_slot_status
    WHERE name = _name AND is_abandoned;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    PERFORM tidemark.alert_review(owner);
    RETURN true;
END $$;
