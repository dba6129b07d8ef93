-- The source table: the IEEE's register of MAC address prefixes.
CREATE SCHEMA ieee;

CREATE TABLE ieee.oui (
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, -- a few prefixes are listed more than once
    registry     text NOT NULL,
    prefix       text NOT NULL,
    organization text NOT NULL,
    address      text,
    updated_at   timestamptz NOT NULL DEFAULT '2024-01-01T00:00:00Z' -- made up
);

\encoding UTF8
\copy ieee.oui (registry, prefix, organization, address) FROM '/usr/share/ieee-data/oui.csv' (FORMAT csv, HEADER)

ANALYZE ieee.oui;
