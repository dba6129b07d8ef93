-- The staging tables that are kept from one run to the next. See worker/load/staging/kept_staging.h.
CREATE TABLE tidemark_load.kept_staging (
    scope   text        NOT NULL, -- these three are the fence of the task that has borrowed it last
    token   bigint      NOT NULL,
    task    bigint      NOT NULL,
    name    text        NOT NULL, -- of the table. Its list of unread rows, if it has one, adds _unread
    load    text,                 -- the staging name of the plan that has it on loan, or NULL while it is free
    lent_at timestamptz NOT NULL,
    script  text,                 -- the statements that have made it
    columns text,                 -- what kept_staging_describe() said of it then
    PRIMARY KEY (scope, name)
);

-- The transactions in which runs have written a watched table since it was last scanned. Each is the xmin of a row
-- here. See worker/load/table/damage.h.
CREATE TABLE tidemark_load.own_write (
    installation uuid NOT NULL,
    collection   text NOT NULL,
    target_table text NOT NULL
);
ALTER TABLE tidemark_load.own_write REPLICA IDENTITY FULL;
CREATE INDEX own_write_by_table ON tidemark_load.own_write (installation, collection, target_table);

-- Until this time, a continuous run need not scan the table.
ALTER TABLE tidemark_load.writer ADD scan_due_ms bigint;
