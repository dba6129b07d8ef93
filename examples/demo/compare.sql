-- Compares each target with its source, in every column and both ways, and fails if they differ.
\encoding UTF8
\set records `cat "$TIDEMARK_HOME/languages.json"`

CREATE TEMPORARY VIEW served AS SELECT jsonb_array_elements(:'records');
CREATE TEMPORARY VIEW synced AS SELECT jsonb_strip_nulls(to_jsonb(languages)) FROM languages;

CREATE TEMPORARY TABLE comparison (target, source_rows, target_rows, differences) AS
SELECT 'vendors', (SELECT count(*) FROM ieee.vendors), (SELECT count(*) FROM vendors), count(*)
FROM ((TABLE ieee.vendors EXCEPT ALL TABLE vendors)
      UNION ALL (TABLE vendors EXCEPT ALL TABLE ieee.vendors)) AS differing
UNION ALL
SELECT 'prefixes', (SELECT count(*) FROM ieee.prefixes), (SELECT count(*) FROM prefixes), count(*)
FROM ((TABLE ieee.prefixes EXCEPT ALL TABLE prefixes)
      UNION ALL (TABLE prefixes EXCEPT ALL TABLE ieee.prefixes)) AS differing
UNION ALL
SELECT 'languages', (SELECT count(*) FROM served), (SELECT count(*) FROM synced), count(*)
FROM ((TABLE served EXCEPT ALL TABLE synced) UNION ALL (TABLE synced EXCEPT ALL TABLE served)) AS differing;

TABLE comparison;

DO $$
BEGIN
    IF EXISTS (SELECT FROM comparison WHERE differences > 0) THEN
        RAISE 'a target differs from its source';
    END IF;
END
$$;
