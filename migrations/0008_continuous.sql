-- What `schedule: continuous` stores. See functions/continuous.sql.

ALTER TABLE tidemark.schedule
    ADD quiet_at timestamptz,                -- when a peek last found nothing that the target lacks
    ADD failures integer NOT NULL DEFAULT 0; -- of the runs since the last that succeeded

-- Until this time no continuous run starts, because a request is waiting for the lease.
ALTER TABLE tidemark.lease ADD yields_until timestamptz NOT NULL DEFAULT '-infinity';

ALTER TABLE tidemark.run
    ADD is_continuous boolean NOT NULL DEFAULT false, -- a continuous schedule has started it, or only such runs have
    ADD is_routine    boolean NOT NULL DEFAULT false; -- it is one of those, and has succeeded with nothing to tell
CREATE INDEX run_by_kind ON tidemark.run (collection, is_routine, id);

ALTER TABLE tidemark.checkpoint_history ADD is_routine boolean NOT NULL DEFAULT false;
DROP INDEX tidemark.checkpoint_history_by_collection;
CREATE INDEX checkpoint_history_by_kind ON tidemark.checkpoint_history (collection, is_routine, id);

ALTER TABLE tidemark.summons ADD is_continuous boolean NOT NULL DEFAULT false; -- as the run that has made the request

-- When `on_success` was last told of a continuous run, or is next to be.
ALTER TABLE tidemark.collection ADD announced_at timestamptz NOT NULL DEFAULT '-infinity';
