-- The source database: the IEEE's register of MAC address prefixes, as vendors and the prefixes that each has.
CREATE TEMPORARY TABLE listed (registry text, prefix text, organization text, address text);
\encoding UTF8
\copy listed FROM '/usr/share/ieee-data/oui.csv' (FORMAT csv, HEADER)

CREATE SCHEMA ieee;

CREATE TABLE ieee.vendors (
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    organization text NOT NULL
);
INSERT INTO ieee.vendors (organization) SELECT DISTINCT organization FROM listed ORDER BY organization;

CREATE TABLE ieee.prefixes (
    id        integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, -- a few prefixes are listed more than once
    prefix    text NOT NULL,
    vendor_id integer NOT NULL,
    address   text
);
INSERT INTO ieee.prefixes (prefix, vendor_id, address)
SELECT prefix, id, address FROM listed JOIN ieee.vendors USING (organization);
ALTER TABLE ieee.prefixes ADD FOREIGN KEY (vendor_id) REFERENCES ieee.vendors ON DELETE CASCADE;

ANALYZE ieee.vendors, ieee.prefixes;
