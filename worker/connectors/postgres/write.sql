-- name: describe_written_table
-- What decides how rows can be written to the table $1, whose key is the JSON array $2. $3 says whether they are to be
-- removed. WrittenTable in write_table.h explains the result's members.
WITH RECURSIVE family (id) AS (
    SELECT $1::regclass::oid
    UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id
), field AS (
    SELECT * FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
)
SELECT json_build_object(
    'sees_order', EXISTS (
        SELECT FROM family JOIN pg_class c ON c.oid = id
        WHERE relkind NOT IN ('r', 'p') OR relhasrules OR relrowsecurity
           OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal)
           OR relhastriggers AND EXISTS (
                  SELECT FROM pg_constraint
                  WHERE confrelid = id
                    AND (conrelid IN (TABLE family)
                         OR CASE WHEN $3::boolean THEN confdeltype ELSE confupdtype END NOT IN ('a', 'r')))
           OR relchecks > 0 AND EXISTS (
                  SELECT FROM pg_constraint k JOIN pg_depend ON classid = 'pg_constraint'::regclass AND objid = k.oid
                  WHERE conrelid = id AND refclassid = 'pg_proc'::regclass)),
    'has_other_unique', EXISTS (
        SELECT FROM family JOIN pg_index ON indrelid = id
        WHERE indisexclusion OR indisunique AND NOT $2::jsonb @> (
            SELECT jsonb_agg(attname) FROM unnest(indkey::int2[]) number
            LEFT JOIN pg_attribute ON attrelid = id AND attnum = number) OR indisunique AND indpred IS NOT NULL),
    'counting_columns', ARRAY(
        SELECT attname FROM field
        WHERE attidentity <> '' OR (SELECT typdefaultbin IS NOT NULL FROM pg_type WHERE oid = atttypid)
           OR atthasdef AND attgenerated = '' AND EXISTS (
                  SELECT FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
                  WHERE adrelid = attrelid AND adnum = attnum AND refobjid <> attrelid
                    AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass))),
    'rounding_columns', ARRAY(
        SELECT attname FROM field
        WHERE atttypid <> ALL ('{int2, int4, int8, bool, text, varchar, uuid, bytea, json, jsonb}'::regtype[])
          AND NOT (atttypid = 'numeric'::regtype AND atttypmod = -1)),
    'microsecond_columns', ARRAY(SELECT attname FROM field WHERE atttypid = 'timestamptz'::regtype AND atttypmod = -1),
    'required_columns', ARRAY(SELECT attname FROM field WHERE attnotnull),
    'digit_columns', ARRAY(
        SELECT attname FROM field
        WHERE atttypid = ANY ('{int2, int4, int8, numeric, float4, float8, date, timestamp, timestamptz}'::regtype[])),
    'exact_decimals', (
        SELECT json_object_agg(attname, (atttypmod - 4) & 65535) FROM field
        WHERE atttypid = 'numeric'::regtype AND (atttypmod - 4) & 65535 <= 1000),
    'exact_digits', (
        SELECT json_object_agg(attname, CASE atttypid WHEN 'float4'::regtype THEN 6 ELSE 15 END) FROM field
        WHERE atttypid = ANY ('{float4, float8}'::regtype[])))

-- name: set_page_input
-- Gives apply_pages its input, since a DO block can have no parameters. $1 has a JSON object on each line, and $2 is an
-- array with {shape, last row} for each run of rows that have one shape.
SELECT set_config('tidemark.records', $1, true) IS NULL, set_config('tidemark.runs', $2, true) IS NULL

-- name: get_page_refusals
SELECT current_setting('tidemark.refusals')

-- name: apply_pages
-- The body of a DO block that applies the rows in their order, a page at a time; see write.h. {{branches}} has a
-- page_branch for each shape. It leaves [{row, sqlstate, message, detail, hint}] for get_page_refusals, with nothing but
-- `row` where a column would change a value.
#variable_conflict use_variable
DECLARE
    small_page CONSTANT integer := 16;
    records json[] := string_to_array(current_setting('tidemark.records'), E'\n');
    run integer[];
    page_first integer := 1;
    page_last integer;
    page_size integer := 64;
    failed_last integer := 0; -- where the last page that failed ends, or the row that has been refused in it
    is_applied boolean;
    inexact bigint[];
    detail text;
    hint text;
    refusals json[] := '{}';
BEGIN
    FOREACH run SLICE 1 IN ARRAY current_setting('tidemark.runs')::integer[] LOOP
        WHILE page_first <= run[2] LOOP
            page_last := least(page_first + page_size - 1, run[2]);
            BEGIN
                CASE run[1] {{branches}} END CASE;
                IF is_applied AND inexact <> '{}' THEN
                    refusals := refusals
                        || ARRAY(SELECT json_build_object('row', page_first + n - 1) FROM unnest(inexact) n);
                END IF;
            EXCEPTION WHEN OTHERS THEN
                -- These are the states that common/db/db_error.c blames on a row.
                IF left(SQLSTATE, 2) NOT IN ('21', '22', '23', '44') AND SQLSTATE NOT IN ('54000', 'P0001', 'TM005') THEN
                    RAISE;
                END IF;

                is_applied := page_first = page_last;
                IF is_applied THEN
                    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
                    refusals := refusals || json_build_object('row', page_first, 'sqlstate', SQLSTATE,
                        'message', SQLERRM, 'detail', nullif(detail, ''), 'hint', nullif(hint, ''));
                    failed_last := least(failed_last, page_last);
                END IF;
            END;

            IF is_applied THEN
                page_first := page_last + 1;
                IF failed_last = 0 THEN
                    page_size := least(4 * page_size, cardinality(records));
                ELSIF page_first > failed_last THEN
                    page_size := greatest(small_page, (page_first - failed_last) / 4);
                END IF;
            ELSE
                failed_last := page_last;
                page_size := least(small_page, (page_last - page_first + 4) / 4);
            END IF;
        END LOOP;
    END LOOP;
    PERFORM set_config('tidemark.refusals', to_json(refusals)::text, true);
END

-- name: page_branch
-- A part of apply_pages, for the rows of one shape. {{page_last}} may cut the page down to one row. {{changes}} is
-- write_page or remove_page, and changes nothing unless {{is_independent}} holds. A record is laid over a row of
-- nulls, and not over NULL, so that a column that it leaves out is not checked against a domain that is NOT NULL.
WHEN {{shape}} THEN
    page_last := {{page_last}};
    WITH given AS MATERIALIZED (
        SELECT s.*, line.number AS _tidemark_number, ({{is_changed}}) IS NOT TRUE AS _tidemark_is_exact
        FROM unnest((SELECT records[page_first:page_last])) WITH ORDINALITY AS line (record, number),
             json_populate_record((SELECT ROW((NULL::{{table}}).*)::{{table}}), line.record) s {{spellings}}
    ), verdict AS MATERIALIZED (
        SELECT page_first = page_last OR {{is_independent}} AS is_independent
    ), taken AS NOT MATERIALIZED (
        SELECT * FROM given s WHERE s._tidemark_is_exact AND (TABLE verdict)
    ), {{changes}}
    SELECT (TABLE verdict), ARRAY(SELECT s._tidemark_number FROM given s WHERE NOT s._tidemark_is_exact)
    INTO is_applied, inexact;

-- name: spellings
-- A part of page_branch: the values of some {{columns}} as the row spells them.
, json_to_record(line.record) AS spelled ({{columns}})

-- name: is_value_changed
-- A part of page_branch: whether a number or a time comes back from the type of its column as another. A time that is
-- finer than a microsecond would be rounded on both sides of a comparison alike, so its spelling must tell.
CASE WHEN to_jsonb(s.{{name}}) #>> '{}' = spelled.{{name}} OR spelled.{{name}} IS NULL THEN false
     WHEN spelled.{{name}} ~ ':\d\d\.\d{6}\d*[1-9]' THEN s.{{name}}::text !~ ':\d\d\.\d{7}'
     WHEN jsonb_typeof(to_jsonb(s.{{name}})) = 'number'
         THEN (to_jsonb(s.{{name}}) #>> '{}')::numeric <> spelled.{{name}}::numeric
     WHEN to_jsonb(s.{{name}}) #>> '{}' ~ '^\d{4}-\d\d-\d\d(T[\d:.+]+)?$'
         THEN (to_jsonb(s.{{name}}) #>> '{}')::timestamptz <> spelled.{{name}}::timestamptz
     WHEN pg_typeof(s.{{name}}) = 'time'::regtype THEN s.{{name}}::text::time <> spelled.{{name}}::time
     WHEN pg_typeof(s.{{name}}) = 'interval'::regtype THEN s.{{name}}::text::interval <> spelled.{{name}}::interval
     WHEN pg_typeof(s.{{name}}) = 'money'::regtype AND spelled.{{name}} ~ '^-?\d+\.\d+$'
         THEN s.{{name}}::text::money::numeric <> spelled.{{name}}::numeric
     WHEN pg_typeof(s.{{name}}) = 'numeric[]'::regtype AND spelled.{{name}} !~ '='
         THEN s.{{name}}::text::numeric[] <> translate(spelled.{{name}}, E'[]\n', '{} ')::numeric[] END

-- name: has_no_key_twice
NOT EXISTS (SELECT FROM given s GROUP BY {{key}} HAVING count(*) > 1)

-- name: has_only_new_keys
NOT EXISTS (SELECT FROM {{table}} t, given s WHERE {{same_key}})

-- name: write_page
-- A part of page_branch: updates the rows that have the given keys, and inserts the others. {{find_rows}} is
-- update_rows or select_rows.
found AS (
    {{find_rows}}
), inserted AS (
    INSERT INTO {{table}} ({{columns}}) OVERRIDING SYSTEM VALUE
    SELECT {{values}} FROM taken s WHERE s._tidemark_number NOT IN (TABLE found)
)

-- name: update_rows
UPDATE {{table}} t SET {{assignments}} FROM taken s WHERE {{same_key}} RETURNING s._tidemark_number

-- name: select_rows
-- For rows that have nothing but their keys, and so leave nothing to update.
SELECT s._tidemark_number FROM {{table}} t, taken s WHERE {{same_key}}

-- name: remove_page
removed AS (DELETE FROM {{table}} t USING taken s WHERE {{same_key}})
