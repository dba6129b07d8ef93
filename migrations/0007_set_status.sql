ALTER TABLE tidemark.run
    ADD set_run          bigint,  -- for a table's run that a run of its set has started, that run
    ADD tables_covered   integer, -- for a run of a table set, how many tables it is about,
    ADD tables_unchanged integer; -- and how many of those it has left out because nothing in them had changed
CREATE INDEX run_by_set_run ON tidemark.run (set_run) WHERE set_run IS NOT NULL;
CREATE INDEX run_awaited_by_set ON tidemark.run (set_run) WHERE set_run IS NOT NULL AND finished_at IS NULL;

-- The tables for which a run of their set has yet to start runs of their own. See functions/table_runs.sql.
CREATE TABLE tidemark.table_queue (
    set_run    bigint REFERENCES tidemark.run ON DELETE CASCADE,
    collection text REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    PRIMARY KEY (set_run, collection)
);
CREATE INDEX table_queue_by_collection ON tidemark.table_queue (collection);

-- The last run of each table set that has brought its tables up to date. See functions/set_status.sql.
CREATE TABLE tidemark.set_success (
    collection  text PRIMARY KEY REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    run_id      bigint NOT NULL,
    finished_at timestamptz NOT NULL,
    complete_to timestamptz NOT NULL
);

ALTER TABLE tidemark.set_table
    ADD paused_in       bigint,                        -- the last run of the set that has found it paused
    ADD is_behind       boolean NOT NULL DEFAULT true, -- the run in set_success did not bring it up to date. If so:
    ADD last_run        bigint,                        -- the last run of the set that either did that or failed for it,
    ADD error           text,                          -- why that run failed for it,
    ADD last_success_at timestamptz,                   -- and the times of the last run that succeeded for it
    ADD complete_to     timestamptz;

CREATE INDEX collection_paused_by_family ON tidemark.collection (family) WHERE paused_for = 'operator';
