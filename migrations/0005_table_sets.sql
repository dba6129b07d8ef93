-- What is known about each table of a table set. Its row of tidemark.collection has the set's first name in `family`.
CREATE TABLE tidemark.set_table (
    collection   text PRIMARY KEY REFERENCES tidemark.collection ON UPDATE CASCADE ON DELETE CASCADE,
    definition   jsonb,       -- the SetTable from which its settings are derived. NULL until its set has run
    derived_from text,        -- names the settings that the set had then
    gone_at      timestamptz, -- since when the source has not had it
    run_id       bigint,      -- the last run of the set that has landed rows of it,
    load         text,        -- the staging name that they had,
    last_data_at timestamptz  -- and when such a run last changed a row
);
INSERT INTO tidemark.set_table (collection) SELECT name FROM tidemark.collection WHERE family IS NOT NULL;

CREATE INDEX collection_by_family ON tidemark.collection (family) WHERE family IS NOT NULL;
CREATE INDEX run_with_plan ON tidemark.run (collection) WHERE plan IS NOT NULL;

-- For a run of a table set, the rows that were read for the tables which have landed, under any of its plans.
ALTER TABLE tidemark.run ADD rows_landed bigint NOT NULL DEFAULT 0;

-- A set's own checkpoint does not depend on its receipt. Those of its tables depend on theirs.
UPDATE tidemark.checkpoint SET load = NULL
WHERE collection IN (SELECT name FROM tidemark.collection
                     WHERE first_name IN (SELECT family FROM tidemark.collection));

-- An earlier plan of a set reads nothing, since each table had a run of its own. Such a run must be planned again.
UPDATE tidemark.run SET base = NULL, load = NULL, plan = NULL, pending = NULL
WHERE plan->'accumulator'->'state' ? 'tables' AND batches = 0;
