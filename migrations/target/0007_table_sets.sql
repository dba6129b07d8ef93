-- A table that lands in a run of its table set has its own receipt, from which its checkpoint is then recorded.
ALTER TABLE tidemark_load.receipt
    ADD set_load text,  -- the staging name of that run, or NULL if the table has last run by itself
    ADD landing  jsonb; -- {checkpoint, rows_read}

-- What an attempt at a batch of a table set has staged for one table. See worker/load/staging/set_part.h.
CREATE TABLE tidemark_load.set_part (
    scope    text    NOT NULL, -- these three are the fence of the task that wrote it
    token    bigint  NOT NULL,
    task     bigint  NOT NULL,
    load     text    NOT NULL, -- the staging name of the set's run
    position integer NOT NULL,
    batch    integer NOT NULL,
    attempt  integer NOT NULL,
    part     jsonb   NOT NULL,
    PRIMARY KEY (load, position, batch, attempt)
);

-- With thousands of tables, the other writers of one must not be found by reading the records of all.
CREATE INDEX writer_by_target ON tidemark_load.writer (target);
CREATE INDEX writer_by_name ON tidemark_load.writer (target_table);
