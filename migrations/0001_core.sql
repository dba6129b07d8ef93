-- The state of a cluster. Read these tables freely; only the functions in functions/ change them.

-- Receipts in a target are keyed by this id, so that two clusters can share one target.
CREATE TABLE tidemark.installation (
    id  uuid    NOT NULL DEFAULT gen_random_uuid(),
    one boolean PRIMARY KEY DEFAULT true CONSTRAINT installation_is_one_row CHECK (one)
);
INSERT INTO tidemark.installation DEFAULT VALUES;

-- Settings, encrypted with TIDEMARK_SECRET_KEY. Any of them may hold a credential, so they are
-- sealed whole, and kept apart so that the schema can be granted to readers.
CREATE TABLE tidemark.sealed (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    label text NOT NULL, -- what it is the settings of; it opens under no other
    value bytea NOT NULL
);
ALTER TABLE tidemark.sealed ENABLE ROW LEVEL SECURITY; -- with no policy: only its owner sees a row

CREATE TABLE tidemark.connection (
    name        text PRIMARY KEY,
    type        text NOT NULL,
    concurrency integer CONSTRAINT connection_concurrency_is_positive CHECK (concurrency > 0),
    digest      text, -- keyed hash of the settings, which tells whether they changed
    sealed_id   bigint REFERENCES tidemark.sealed,
    CONSTRAINT only_local_has_no_settings CHECK ((name = 'local') = (sealed_id IS NULL))
);
INSERT INTO tidemark.connection (name, type) VALUES ('local', 'postgres');

-- When a connection's next request may be made, by anyone. It need not be stored: `check` spends it too.
CREATE TABLE tidemark.budget (
    connection      text PRIMARY KEY,
    next_at         timestamptz NOT NULL DEFAULT '-infinity', -- by its rate
    throttled_until timestamptz NOT NULL DEFAULT '-infinity', -- by its own word
    throttles       integer NOT NULL DEFAULT 0                -- in a row, with no wait named
);

-- OAuth2 tokens. They go by a hash of their grant and not by connection, since a refresh token that has been
-- used once must never be sent again, whatever becomes of the settings that it came in.
CREATE TABLE tidemark.token (
    grant_id      text PRIMARY KEY,
    version       bigint NOT NULL DEFAULT 0,
    sealed_id     bigint REFERENCES tidemark.sealed,
    expires_at    timestamptz NOT NULL DEFAULT '-infinity',
    renewer       text,
    renewer_until timestamptz NOT NULL DEFAULT '-infinity'
);
ALTER TABLE tidemark.token ENABLE ROW LEVEL SECURITY;

CREATE TABLE tidemark.collection (
    name          text PRIMARY KEY,
    first_name    text NOT NULL UNIQUE, -- outlasts renaming, and so names its receipt and its default table
    source        text NOT NULL REFERENCES tidemark.connection,
    target        text NOT NULL REFERENCES tidemark.connection,
    sink          text REFERENCES tidemark.connection, -- where it writes back to; `target` then only stages
    target_tables text[] NOT NULL,
    stale_after   interval,
    priority      integer NOT NULL,
    keep_runs     integer NOT NULL CONSTRAINT collection_keeps_a_run CHECK (keep_runs > 0),
    backfill_of   text, -- the feed that alone may run it, since its rows must not land after newer events
    family        text, -- the first name of the collection whose `tables` it is one of
    followers     text[] NOT NULL, -- its `then`
    has_webhook   boolean NOT NULL,
    subscribes    boolean NOT NULL DEFAULT false, -- it has an arrival_url
    schedules     jsonb NOT NULL, -- as the file last had them; RPC may have set others since
    digest        text NOT NULL,
    identity      text NOT NULL, -- hash of the settings that give the checkpoint its meaning
    sealed_id     bigint NOT NULL REFERENCES tidemark.sealed,
    paused_for    text CONSTRAINT pause_has_a_known_reason CHECK (paused_for IN ('operator', 'credentials')),
    announced     text[] NOT NULL DEFAULT '{}', -- the troubles that its webhook has been told of
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE tidemark.schedule (
    collection text REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    full_read  boolean,
    cron       text NOT NULL, -- or an interval
    zone       text NOT NULL,
    due_at     timestamptz NOT NULL, -- stays in the past until its run can start, which coalesces ticks
    peek_at    timestamptz NOT NULL DEFAULT '-infinity', -- on arrival: when to look at the source next,
    mark       text,                                     -- and what the last look saw
    PRIMARY KEY (collection, full_read)
);
CREATE INDEX schedule_by_due_time ON tidemark.schedule (due_at);

-- A webhook that a connector has set up at a source. It outlasts its collection, until it has been undone.
CREATE TABLE tidemark.subscription (
    collection    text PRIMARY KEY,
    digest        text NOT NULL,                     -- of the settings that it was made with
    sealed_id     bigint REFERENCES tidemark.sealed, -- those settings, and the connector's own note
    renew_at      timestamptz NOT NULL DEFAULT '-infinity',
    claimed_until timestamptz NOT NULL DEFAULT '-infinity',
    failures      integer NOT NULL DEFAULT 0
);

-- The coordinators that have workers, and so will take over a run whose lease expires.
CREATE TABLE tidemark.coordinator (
    name       text PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

CREATE TABLE tidemark.run (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection       text NOT NULL REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    state            text NOT NULL DEFAULT 'queued',
    error            text,
    error_class      text,
    error_setting    text, -- the setting at fault, with which `error` begins
    notices          text[] NOT NULL DEFAULT '{}',
    created_at       timestamptz NOT NULL DEFAULT clock_timestamp(),
    started_at       timestamptz,
    planned_at       timestamptz,
    finished_at      timestamptz,
    rows_read        bigint NOT NULL DEFAULT 0,
    rows_written     bigint NOT NULL DEFAULT 0,
    rows_unchanged   bigint NOT NULL DEFAULT 0,
    rows_skipped     bigint NOT NULL DEFAULT 0,
    rows_superseded  bigint NOT NULL DEFAULT 0,
    rows_rejected    bigint NOT NULL DEFAULT 0,
    rows_deleted     bigint NOT NULL DEFAULT 0,
    batches          integer NOT NULL DEFAULT 0,

    request_id       text,        -- the caller's name for it
    scheduled_for    timestamptz, -- the first of the ticks that it stands for
    full_read        boolean NOT NULL,
    after_expiry     boolean NOT NULL DEFAULT false, -- it became a full read when the source refused its position
    range            jsonb,                          -- {from, to} or {replay}, for a run that leaves the checkpoint alone
    verification     jsonb,                          -- how far it has got, for a run that only compares; then its outcome
    is_cut           boolean NOT NULL DEFAULT false, -- it read only a part of what was new
    next_runs        bigint[] NOT NULL DEFAULT '{}', -- the one that goes on from there, or those that it summoned
    allow_shrink     boolean NOT NULL,
    cancel_requested boolean NOT NULL DEFAULT false,

    -- The collection as it was when the run started.
    source           text NOT NULL,
    target           text NOT NULL,
    sink             text,
    priority         integer NOT NULL,
    identity         text NOT NULL,
    sealed_id        bigint NOT NULL REFERENCES tidemark.sealed,

    base             jsonb, -- the checkpoint that the plan starts from
    load             text,  -- names the plan's staging table, and its receipt; never reused
    plan             jsonb,
    pending          jsonb, -- the next checkpoint; while it is set, the run may have published
    crowded_until    timestamptz, -- it was refused a batch by its connection's limit, and is still asking

    CONSTRAINT run_state_is_known
        CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    CONSTRAINT run_ends_with_a_time CHECK ((state IN ('queued', 'running')) = (finished_at IS NULL)),
    CONSTRAINT run_fails_with_a_reason CHECK (state <> 'failed' OR error IS NOT NULL),
    CONSTRAINT run_plans_before_it_publishes CHECK (pending IS NULL OR plan IS NOT NULL)
);
CREATE INDEX run_by_collection ON tidemark.run (collection, id);
CREATE INDEX run_by_settings ON tidemark.run (sealed_id);
CREATE UNIQUE INDEX run_once_per_request ON tidemark.run (collection, request_id) WHERE request_id IS NOT NULL;
CREATE UNIQUE INDEX run_once_per_tick ON tidemark.run (collection, scheduled_for, full_read)
    WHERE scheduled_for IS NOT NULL;
CREATE INDEX run_succeeded ON tidemark.run (collection, id) WHERE state = 'succeeded';
CREATE INDEX run_with_data ON tidemark.run (collection, id) WHERE rows_written + rows_deleted > 0;
CREATE INDEX run_unresolved ON tidemark.run (collection) WHERE finished_at IS NULL OR pending IS NOT NULL;

-- A successful run's counts for each of its tables. Those in tidemark.run are their sums, but for rows_read.
CREATE TABLE tidemark.run_table (
    run_id          bigint REFERENCES tidemark.run ON DELETE CASCADE,
    target_table    text,
    rows_read       bigint NOT NULL, -- with the further rows that transformers made of them
    rows_written    bigint NOT NULL,
    rows_unchanged  bigint NOT NULL,
    rows_skipped    bigint NOT NULL,
    rows_superseded bigint NOT NULL,
    rows_rejected   bigint NOT NULL,
    rows_deleted    bigint NOT NULL,
    PRIMARY KEY (run_id, target_table),
    CONSTRAINT run_accounts_for_every_row
        CHECK (rows_read = rows_written + rows_unchanged + rows_skipped + rows_superseded + rows_rejected)
);

-- A collection that is to run because another has, as soon as its lease is free.
CREATE TABLE tidemark.summons (
    collection   text REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    run_id       bigint,
    holder       text, -- of that run
    full_read    boolean NOT NULL,
    allow_shrink boolean NOT NULL,
    PRIMARY KEY (collection, run_id)
);

CREATE TABLE tidemark.lease (
    collection text PRIMARY KEY REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    holder     text,
    run_id     bigint UNIQUE REFERENCES tidemark.run,
    token      bigint NOT NULL DEFAULT 0,
    expires_at timestamptz,
    CONSTRAINT lease_is_held_or_free CHECK (num_nulls(holder, run_id, expires_at) IN (0, 3))
);

CREATE TABLE tidemark.batch (
    run_id     bigint NOT NULL REFERENCES tidemark.run ON DELETE CASCADE,
    batch      integer NOT NULL,
    place      integer[] NOT NULL, -- the plan's order: an added batch extends its parent's, a remainder shares it
    spec       jsonb NOT NULL,     -- only the connector understands it
    is_closing boolean NOT NULL DEFAULT false, -- it waits until all others are done
    state      text NOT NULL DEFAULT 'waiting',
    attempt    integer NOT NULL DEFAULT 0,
    failures   integer NOT NULL DEFAULT 0,
    not_before timestamptz NOT NULL DEFAULT '-infinity',
    worker     text,
    error      text,

    -- For the timeline alone. An attempt that is void, as after a takeover, has no end and no outcome.
    started_at timestamptz,
    ended_at   timestamptz,
    outcome    text,
    earlier    jsonb[] NOT NULL DEFAULT '{}', -- up to 20 attempts before this one, newest first

    PRIMARY KEY (run_id, batch),
    CONSTRAINT batch_state_is_known CHECK (state IN ('waiting', 'reading', 'done'))
);
CREATE INDEX batch_waiting ON tidemark.batch (run_id, is_closing, batch) WHERE state = 'waiting';
CREATE INDEX batch_reading ON tidemark.batch (run_id) WHERE state = 'reading';

CREATE TABLE tidemark.read_batch_result (
    run_id      bigint NOT NULL,
    batch       integer NOT NULL,
    attempt     integer NOT NULL,
    accumulator jsonb NOT NULL,
    rows_read   bigint NOT NULL,
    worker      text NOT NULL,
    finished_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (run_id, batch),
    FOREIGN KEY (run_id, batch) REFERENCES tidemark.batch ON DELETE CASCADE
);

CREATE TABLE tidemark.checkpoint (
    collection   text PRIMARY KEY REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    value        jsonb NOT NULL CONSTRAINT checkpoint_is_an_object CHECK (jsonb_typeof(value) = 'object'),
    run_id       bigint, -- NULL when an operator set it
    committed_at timestamptz NOT NULL,
    load         text    -- what the target's receipt says for as long as the two are in step
);

CREATE TABLE tidemark.checkpoint_history (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection   text NOT NULL REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    value        jsonb, -- NULL for a reset
    run_id       bigint,
    committed_at timestamptz NOT NULL
);
CREATE INDEX checkpoint_history_by_collection ON tidemark.checkpoint_history (collection, id);

-- Counts that only grow, whatever history is removed.
CREATE TABLE tidemark.tally (
    collection     text PRIMARY KEY REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    runs_succeeded bigint NOT NULL DEFAULT 0,
    runs_failed    bigint NOT NULL DEFAULT 0,
    runs_cancelled bigint NOT NULL DEFAULT 0,
    rows_read      bigint NOT NULL DEFAULT 0,
    rows_written   bigint NOT NULL DEFAULT 0,
    rows_deleted   bigint NOT NULL DEFAULT 0
);

-- What a webhook has yet to accept.
CREATE TABLE tidemark.alert (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection text NOT NULL REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    event      text NOT NULL CONSTRAINT alert_event_is_known CHECK (event IN ('failed', 'stale', 'recovered')),
    detail     jsonb NOT NULL,
    raised_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    attempts   integer NOT NULL DEFAULT 0,
    not_before timestamptz NOT NULL DEFAULT '-infinity',
    error      text -- of the last attempt
);

CREATE VIEW tidemark.status AS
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
       c.target_tables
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
