-- What Tidemark keeps in a target, so that it changes in the same transaction as the rows.

-- Which run of each collection has landed last, and the token that fences off older ones.
CREATE TABLE tidemark_load.receipt (
    installation uuid,
    collection   text,
    token        bigint NOT NULL,
    load         text,
    run_id       bigint,
    counts       jsonb,
    source       jsonb, -- what a replay must know of the rows: {format, columns, key, declared, derived}
    prepared     jsonb, -- the counts of the load whose rows are in the outbox, and its name
    published_at timestamptz,
    PRIMARY KEY (installation, collection)
);

-- Who has written to which table. A table that is dropped and made again is another table.
CREATE TABLE tidemark_load.writer (
    installation uuid,
    collection   text,
    target       regclass,
    created      boolean NOT NULL,
    left_rows    boolean NOT NULL,
    -- another writer has since found the table empty
    lost_rows    boolean NOT NULL DEFAULT false,
    -- {name: type} of the columns that it made, which it may widen while they keep that type
    columns      jsonb NOT NULL,
    -- {name: kinds} of the fields that it has ever seen, for each place where they are inferred
    fields       jsonb NOT NULL,
    -- the columns that its last run brought
    loaded       jsonb NOT NULL,
    scope        jsonb NOT NULL,
    PRIMARY KEY (installation, collection, target)
);

-- The keys that the last complete read did not see, where it takes two to delete a row.
CREATE TABLE tidemark_load.absent (
    installation uuid,
    collection   text,
    target_table text,
    key          bytea,
    PRIMARY KEY (installation, collection, target_table, key)
);

-- The source's rows that a table with no key has had, where a transform hides them.
CREATE TABLE tidemark_load.seen (
    installation uuid,
    collection   text,
    target_table text,
    print        bytea,
    copies       bigint NOT NULL,
    PRIMARY KEY (installation, collection, target_table, print)
);

-- Which rows each file gave, as hashes of their keys or else of their values, in pieces.
CREATE TABLE tidemark_load.ledger (
    installation uuid NOT NULL,
    collection   text NOT NULL,
    target_table text NOT NULL,
    part         text NOT NULL,
    prints       bigint[] NOT NULL,
    first_run    bigint NOT NULL -- that the part came in
);
ALTER TABLE tidemark_load.ledger ALTER prints SET STORAGE EXTERNAL;
CREATE INDEX ledger_by_part ON tidemark_load.ledger (installation, collection, target_table, md5(part));

CREATE TABLE tidemark_load.dead_letter (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    installation uuid NOT NULL,
    collection   text NOT NULL,
    target_table text NOT NULL,
    run_id       bigint NOT NULL,
    record       jsonb NOT NULL, -- a string, for text that could not be parsed
    spellings    jsonb,          -- {field: [its value in record, its text]}, where that value says less
    reason       text NOT NULL,
    place        text NOT NULL,
    part         text,           -- the file that it is from, as the ledger has it
    key          text[],         -- in the table, if that could be told
    print        bytea NOT NULL, -- of the record as it came
    rejected_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX dead_letter_by_owner ON tidemark_load.dead_letter (installation, collection, target_table);

-- The last that was sent, or is to be sent, of each row that is written back.
CREATE TABLE tidemark_load.outbox (
    installation uuid,
    collection   text,
    id           bytea,   -- a hash of its key, or with none of its values
    copy         bigint,  -- tells equal rows with no key apart
    key          jsonb,
    print        bytea,   -- of its record; NULL for a removal
    token        uuid NOT NULL,
    state        text NOT NULL CHECK (state IN ('waiting', 'sent', 'refused', 'unknown')),
    load         text,    -- that brought it, until that or a later one has landed
    is_read      boolean NOT NULL, -- and not a removal for absence
    batch        integer,
    place        bigint,
    -- Until it is sent:
    record       text,
    reason       text,
    letter       jsonb,   -- {record, key} for a dead letter
    heard        jsonb,   -- {key, image} for the table below
    PRIMARY KEY (installation, collection, id, copy)
);
CREATE INDEX outbox_open ON tidemark_load.outbox (installation, collection, batch, place)
    WHERE load IS NOT NULL OR state = 'waiting';

-- What the other side of a two-way sync is known to hold, in the table's own columns.
CREATE TABLE tidemark_load.heard (
    installation uuid,
    collection   text,
    target_table text,
    key          jsonb,
    image        jsonb NOT NULL,
    PRIMARY KEY (installation, collection, target_table, key)
);

-- What a verification has found so far.
CREATE TABLE tidemark_load.difference (
    installation uuid NOT NULL,
    collection   text NOT NULL,
    target_table text NOT NULL,
    key          jsonb, -- NULL for a rejected row whose key cannot be told
    kind         text NOT NULL CHECK (kind IN ('missing', 'extra', 'different', 'rejected')),
    detail       text,
    is_changed   boolean NOT NULL DEFAULT false -- at the source, since the last run
);

-- Where each item of a for_each stands.
CREATE TABLE tidemark_load.position (
    installation uuid,
    collection   text,
    item         text,
    value        jsonb NOT NULL,
    PRIMARY KEY (installation, collection, item)
);
