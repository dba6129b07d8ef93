"""What a copy of a PostgreSQL table has beside its rows: enums, domains, NOT NULL, comments and indexes."""
import contextlib
import json
import signal

import pytest

from tests.harness.site import send

RATING = "CREATE TYPE rating AS ENUM ('G', 'PG', 'R');"
FILMS = RATING + "CREATE TABLE t (id int PRIMARY KEY, rated rating); INSERT INTO t VALUES (1, 'G'), (2, 'R');"
PEOPLE = """CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, email text NOT NULL, note text);
            INSERT INTO t VALUES (1, 'Ann', 'a@x'), (2, 'Bo', 'b@x');"""


def labels(database, enum="rating"):
    return database.column("SELECT enumlabel FROM pg_enum WHERE enumtypid = %s::regtype ORDER BY enumsortorder", enum)


def not_null(database, table="copy"):
    return database.column("SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 "
                           "AND attnotnull ORDER BY attnum", table)


def constraints(database, owner):
    return database.column("SELECT conname FROM pg_constraint WHERE contype = 'c' "
                           "AND (contypid = to_regtype(%s) OR conrelid = to_regclass(%s)) ORDER BY 1", owner, owner)


def comments(database, table="t"):
    return database.column("SELECT description FROM pg_description WHERE objoid = %s::regclass ORDER BY objsubid",
                           table)


def indexes(database, table="t"):
    return database.column("SELECT indexname FROM pg_indexes WHERE tablename = %s ORDER BY 1", table)


def test_the_tables_of_a_set_share_an_enum_that_follows_its_labels(job):
    job.source.run(FILMS + """CREATE SCHEMA shop; CREATE DOMAIN shop.limited AS rating;
                              CREATE TABLE u (id rating PRIMARY KEY, seen rating[], d shop.limited, ds shop.limited[]);
                              INSERT INTO u VALUES ('G', '{R,G}', 'PG', '{PG}'), ('R', NULL, NULL, NULL)""")
    for change in ("SELECT",
                   "ALTER TYPE rating ADD VALUE 'PG-13' BEFORE 'R'; ALTER TYPE rating ADD VALUE 'it''s' BEFORE 'G'",
                   "INSERT INTO t VALUES (3, 'PG-13'); DELETE FROM u WHERE id = 'R'",
                   "ALTER TYPE rating RENAME VALUE 'G' TO 'x'; ALTER TYPE rating RENAME VALUE 'R' TO 'G';"
                   "ALTER TYPE rating RENAME VALUE 'x' TO 'R'"):
        job.source.run(change)
        job.sync(tables=["public.*"], watermark="xmin")
        assert labels(job.target) == labels(job.source)
        for table in "t", "u":
            assert job.target.types(table) == job.source.types(table)
            assert job.target.contents(table) == job.source.contents(table)
    assert job.sync()["tables"] == []

    # PostgreSQL cannot put labels in another order, so the copy moves on to a new type.
    job.source.run("""DROP TABLE u; ALTER TYPE rating RENAME TO old; CREATE TYPE rating AS ENUM ('G', 'PG-13', 'R');
                      ALTER TABLE t ALTER rated TYPE rating USING rated::text::rating""")
    job.sync()
    assert labels(job.target, job.target.types("t")["rated"]) == ["G", "PG-13", "R"]
    assert job.target.contents("t") == job.source.contents("t")


def test_types_of_one_name_stay_apart_and_the_users_is_not_altered(job):
    job.source.run(FILMS + """CREATE SCHEMA b; CREATE TYPE b.rating AS ENUM ('R', 'G');
                              ALTER TABLE t ADD other b.rating; UPDATE t SET other = 'G'""")
    job.target.run("CREATE SCHEMA dw; CREATE TYPE dw.rating AS ENUM ('mine')")
    job.sync(table="t", into={"schema": "dw"})
    types = job.target.types("dw.copy")
    assert {types["rated"], types["other"]} == {"dw.rating_2", "dw.rating_3"}
    assert [labels(job.target, name) for name in (types["rated"], types["other"], "dw.rating")] == [
        ["G", "PG", "R"], ["R", "G"], ["mine"]]


def test_a_type_leaves_its_name_to_a_table_that_lands_in_the_same_schema(job):
    job.source.run(FILMS + "CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s; CREATE TABLE s.z AS SELECT 1 AS n;"
                           "ALTER TYPE rating RENAME TO z")
    job.sync(tables=["s.*"])
    assert (job.target.types("t")["rated"], job.target.run("TABLE z")) == ("z_2", [(1,)])


def test_an_enum_under_a_view_follows_a_source_that_renames_it(job):
    job.source.run(FILMS)
    job.sync(table="t", watermark="xmin")
    job.target.run("CREATE VIEW mine AS TABLE copy")
    job.source.run("ALTER TYPE rating RENAME TO grade; ALTER TYPE grade ADD VALUE 'X' BEFORE 'PG'")
    job.source.run("INSERT INTO t VALUES (3, 'X')")
    job.sync()
    assert job.target.column("SELECT id FROM mine ORDER BY rated") == [1, 3, 2]


def test_a_new_check_waits_until_the_rows_that_were_kept_pass_it(job):
    job.source.run("""CREATE DOMAIN amount AS int; CREATE TABLE t (id int PRIMARY KEY, n amount, other int);
                      INSERT INTO t VALUES (1, 1), (2, -1)""")
    job.sync(table="t", watermark="xmin", into={"missing": "mark"})
    job.source.run("""DELETE FROM t WHERE n < 0; ALTER DOMAIN amount ADD CONSTRAINT positive CHECK (VALUE > 0);
                      ALTER TABLE t ALTER other TYPE bigint""")
    job.sync()
    assert (job.target.types("copy")["other"], constraints(job.target, "amount")) == ("bigint", [])

    job.target.run("DELETE FROM copy WHERE n < 0")
    job.sync()
    assert constraints(job.target, "amount") == ["positive"]


def test_a_copy_in_the_sources_database_has_the_sources_type(job):
    job.source.run(FILMS)
    job.sync(table="t", target=job.settings["source"], into={"schema": "dw"})
    assert job.source.types("dw.copy") == job.source.types("t")


def test_a_label_that_comes_after_the_plan_and_a_crash_before_the_publish_do_no_harm(job):
    job.source.run(FILMS + "ALTER TABLE t ALTER rated SET NOT NULL")
    job.site.arm("read")
    run = job.start(table="t", watermark="xmin", retries=1)
    reader = job.site.await_hit("read")
    job.source.run("ALTER TYPE rating ADD VALUE 'X'")
    job.source.run("INSERT INTO t VALUES (3, 'X')")
    job.site.arm("publish.applied")
    send(reader, signal.SIGCONT)
    send(job.site.await_hit("publish.applied"), signal.SIGKILL)
    assert job.site.await_run(run)["state"] == "succeeded"
    assert labels(job.target) == labels(job.source) and job.target.types("copy") == job.source.types("t")

    job.site.arm("read")
    run = job.start()
    reader = job.site.await_hit("read")
    job.source.run("ALTER TABLE t ALTER rated DROP NOT NULL; INSERT INTO t VALUES (4)")
    send(reader, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_copied()


def test_text_stays_until_the_role_may_make_the_type_and_nothing_rests_on_it(job):
    job.source.run(FILMS + "CREATE SCHEMA s; ALTER TYPE rating SET SCHEMA s")
    job.target.run("CREATE SCHEMA s; REVOKE CREATE ON SCHEMA s FROM CURRENT_USER")
    assert "may not create the type s.rating" in job.sync(table="t", watermark="xmin")["notices"][0]
    assert job.target.types("copy")["rated"] == "text"

    job.target.run("GRANT CREATE ON SCHEMA s TO CURRENT_USER; CREATE INDEX mine ON copy (lower(rated))")
    job.source.run("UPDATE t SET rated = 'PG' WHERE id = 1")
    assert job.sync()["notices"] == ['Column "rated" of public.copy stays text, and does not become s.rating: '
                                     'index mine uses it. Once nothing is in the way, run with --full.']
    assert job.sync()["notices"] == []
    job.assert_copied()

    job.target.run("DROP INDEX mine")
    job.sync()
    assert job.target.types("copy")["rated"] == "s.rating"
    job.assert_copied()


def test_an_expression_sees_an_enum_as_text_only_where_it_must(job):
    job.source.run("""CREATE TYPE rating AS ENUM ('G', 'PG', 'R', 'NC-17'); CREATE DOMAIN limited AS rating;
                      CREATE TABLE t (id int PRIMARY KEY, rated rating, "Cap" limited, seen rating[],
                                      other rating NOT NULL DEFAULT 'G', n int NOT NULL DEFAULT 1);
                      INSERT INTO t VALUES (1, 'G', 'NC-17', '{R,G}'), (2, 'R', 'R'::rating, NULL),
                                           (3, 'NC-17', 'R', NULL), (4, 'PG', 'NC-17', '{PG}')""")
    projection = {"rated": "lower(rated)", "n": "nullif(n, id)", "first": "lower(seen[1]) || ' rated'",
                  "fits": """RATED <= source."Cap" AND rated LIKE '%' -- it's rated""", "*": "*"}
    job.write(table="t", watermark="xmin",
              into={"condition": "rated <= 'PG' AND rated <> 'X'", "projection": projection})
    preview = job.site.run("preview", job.name).stdout
    assert "pg rated" in preview and "nc-17" not in preview
    assert job.target.value("SELECT to_regtype('rating')") is None

    job.sync()
    assert job.target.run("SELECT id, rated, first, fits FROM copy ORDER BY id") == [
        (1, "g", "r rated", True), (4, "pg", "pg rated", True)]
    assert (job.target.types("copy")["other"], not_null(job.target)) == ("rating", ["id", "other"])

    # A label that no sync has brought yet does not make a verification judge the rows as text.
    job.source.run("ALTER TYPE rating ADD VALUE 'Y'")
    job.site.run("verify", job.name)


def test_a_condition_compares_an_enum_in_its_order_wherever_the_rows_go(job):
    job.source.run("""CREATE TYPE rating AS ENUM ('G', 'R', 'NC-17'); CREATE TABLE t (id int PRIMARY KEY, rated rating);
                      INSERT INTO t VALUES (1, 'G'), (2, 'NC-17')""")
    job.target.run("CREATE TABLE copy (id int PRIMARY KEY, rated text)")
    job.sync(table="t", into={"condition": "rated < 'R'"})
    assert job.target.run("TABLE copy") == [(1, "G")]

    job.api.serve({})
    job.target.run("DROP TYPE rating CASCADE")
    job.name += "_back"
    job.sync(target="api", staging="warehouse", into={"condition": "rated < 'R'", "request": {"path": "/films"}})
    assert [json.loads(request.body) for request in job.api.requests] == [{"id": 1, "rated": "G"}]


def test_a_domain_gets_the_checks_that_can_refuse_no_row(job):
    job.source.run("""CREATE FUNCTION is_fine(numeric) RETURNS boolean IMMUTABLE RETURN true;
                      CREATE DOMAIN price AS numeric(5,2) NOT NULL CONSTRAINT positive CHECK (VALUE > 0)
                          CONSTRAINT own CHECK (is_fine(VALUE)) CONSTRAINT given CHECK (VALUE IS NOT NULL)
                          CONSTRAINT unsteady CHECK (VALUE < pg_backend_pid() + 1000);
                      CREATE TABLE t (id int PRIMARY KEY, cost price); INSERT INTO t VALUES (1, 1.5), (2, 500);
                      ALTER DOMAIN price ADD CONSTRAINT cheap CHECK (VALUE < 100) NOT VALID""")
    assert len(job.sync(tables=["public.*"], watermark="xmin")["notices"]) == 4
    assert (job.target.types("t")["cost"], constraints(job.target, "price")) == ("price", ["positive"])
    assert not_null(job.target, "t") == ["id", "cost"]

    job.target.run("ALTER DOMAIN price ADD CONSTRAINT mine CHECK (VALUE <> 7)")
    job.source.run("""ALTER DOMAIN price DROP CONSTRAINT positive; UPDATE t SET cost = -1 WHERE id = 2;
                      ALTER TABLE t ADD more price DEFAULT 2""")
    job.sync()
    job.source.run("ALTER DOMAIN price VALIDATE CONSTRAINT cheap")
    job.sync()
    assert constraints(job.target, "price") == ["cheap", "mine"]
    assert job.target.contents("t") == job.source.contents("t")


def test_not_null_follows_the_source_and_fails_no_load(job):
    job.source.run(PEOPLE)
    job.sync(table="t", watermark="xmin", into={"missing": "mark"})
    assert not_null(job.target) == ["id", "name", "email"]

    for change, expected in [
            ("ALTER TABLE t ALTER name DROP NOT NULL; UPDATE t SET name = NULL WHERE id = 1", ["id", "email"]),
            ("ALTER TABLE t ADD a int NOT NULL DEFAULT 1; ALTER TABLE t RENAME email TO mail", ["id", "mail", "a"]),
            ("DELETE FROM t WHERE id = 2; ALTER TABLE t ADD b int NOT NULL DEFAULT 1", ["id", "mail", "a"]),
            ("ALTER TABLE t DROP mail; INSERT INTO t (id) VALUES (3)", ["id", "a"])]:
        job.source.run(change)
        job.sync()
        assert not_null(job.target) == expected, change

    job.sync("--reload", job.name, exclude=["a"])
    assert (not_null(job.target), constraints(job.target, "copy")) == (["id"], [])


def test_not_null_waits_for_the_next_run_while_the_table_is_in_use(job):
    job.source.run(PEOPLE)
    job.sync(tables=["public.*"], watermark="xmin")
    job.source.run("UPDATE t SET note = ''; ALTER TABLE t ALTER note SET NOT NULL")
    with contextlib.closing(job.target.begin("TABLE t")):
        job.sync()
    assert "note" not in not_null(job.target, "t")

    job.sync()
    assert (not_null(job.target, "t"), constraints(job.target, "t")) == (not_null(job.source, "t"), [])
    assert job.sync()["tables"] == []


def test_a_second_writer_is_not_held_to_the_first_ones_definitions(job):
    job.source.run(FILMS + """ALTER TABLE t ADD n int NOT NULL DEFAULT 1;
                              CREATE SCHEMA b; CREATE TYPE b.rating AS ENUM ('G', 'X');
                              CREATE TABLE b.t (id int PRIMARY KEY, rated b.rating); INSERT INTO b.t VALUES (3, 'X')""")
    job.sync(table="t", into={"mode": "merge"})
    second = f"{job.name}_b"
    job.others[second] = {**job.settings, "table": "b.t", "into": {"table": "copy", "mode": "merge"}}
    job.write()
    job.site.run("sync", second)
    job.sync()
    assert job.target.column("SELECT id FROM copy ORDER BY rated") == [1, 3, 2]
    assert (labels(job.target), not_null(job.target)) == (["G", "X", "PG", "R"], ["id"])


@pytest.mark.parametrize("source", ["db", "api"])
def test_a_column_gives_up_its_enum_or_domain_once_another_writers_values_do_not_fit(job, source):
    job.source.run(FILMS + """CREATE DOMAIN amount AS int CHECK (VALUE > 0); ALTER TABLE t ADD n amount DEFAULT 1;
                              CREATE TABLE u (id int PRIMARY KEY, rated text, n int)""")
    job.sync(table="t", watermark="xmin", into={"mode": "merge"})
    second = f"{job.name}_b"
    job.others[second] = {"source": source, "target": "warehouse", "key": ["id"], "retries": 0,
                          "into": {"table": "copy", "mode": "merge"}, **({"table": "u"} if source == "db" else {})}

    for row, types in ((3, "PG", 2), ("rating", "amount")), ((4, "unrated", -1), ("text", "integer")):
        job.source.run("INSERT INTO u VALUES (%s, %s, %s)", *row)
        job.api.serve([dict(zip(("id", "rated", "n"), row))])
        job.write()
        job.site.run("sync", second)
        job.source.run("UPDATE t SET n = n + 1")
        job.sync()
        assert (job.target.types("copy")["rated"], job.target.types("copy")["n"]) == types
    assert job.target.run("TABLE copy ORDER BY id") == [(1, "G", 3), (2, "R", 3), (3, "PG", 2), (4, "unrated", -1)]


def test_tenants_share_an_enum_with_the_labels_of_them_all(job):
    for tenant, own_labels, constraint in ("t1", "'a', 'c'", "NOT NULL"), ("t2", "'a', 'b', 'c'", ""):
        job.source.run(f"""CREATE SCHEMA {tenant}; SET LOCAL search_path = {tenant};
                           CREATE TYPE grade AS ENUM ({own_labels});
                           CREATE DOMAIN code AS text CHECK (VALUE = '{tenant}');
                           CREATE TABLE t (id int PRIMARY KEY, grade grade {constraint}, code code UNIQUE);
                           INSERT INTO t VALUES (1, 'c', '{tenant}')""")
    job.source.run("INSERT INTO t2.t VALUES (2, 'b'), (3, NULL)")
    job.sync(tables=["t*.*"], watermark="xmin", into={"schema_column": "tenant", "indexes": True})
    assert (labels(job.target, "grade"), job.target.types("t")["code"]) == (["a", "b", "c"], "text")
    assert indexes(job.target) == ["t_code_key", "t_pkey"]

    job.source.run("ALTER TYPE t1.grade RENAME VALUE 'c' TO 'z'")
    job.sync()
    assert job.target.column("SELECT grade FROM t ORDER BY tenant, id") == ["z", "c", "b", None]


def test_comments_follow_the_source_and_the_users_stay(job):
    job.source.run(PEOPLE + "COMMENT ON TABLE t IS 'It''s people'; COMMENT ON COLUMN t.name IS 'n';"
                            "COMMENT ON COLUMN t.email IS 'e'; COMMENT ON COLUMN t.note IS 'x'")
    job.sync(tables=["public.*"], watermark="xmin")
    mark = f"Made by Tidemark for the collection {job.name}.t."
    assert comments(job.target) == [f"It's people\n\n{mark}", "n", "e", "x"]

    job.target.run("COMMENT ON COLUMN t.name IS 'mine'")
    job.source.run("COMMENT ON TABLE t IS 'People'; COMMENT ON COLUMN t.name IS 'n2';"
                   "COMMENT ON COLUMN t.email IS 'e2'; COMMENT ON COLUMN t.note IS NULL")
    job.sync()
    assert comments(job.target) == [f"People\n\n{mark}", "mine", "e2"]

    # A table that is restored with its comment is still a mirror, though it has a row that the source lacks.
    job.target.run(f"""ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL); DROP TABLE old;
                       INSERT INTO t VALUES (9, 'Gone', 'g@x'); COMMENT ON TABLE t IS 'People\n\n{mark}'""")
    job.source.run("COMMENT ON TABLE t IS NULL")
    job.sync()
    assert (job.target.contents("t"), comments(job.target)[0]) == (job.source.contents("t"), mark)


def test_indexes_are_built_on_request_and_follow_the_source(job):
    job.source.run(PEOPLE + RATING + """
        ALTER TABLE t ADD rated rating; CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
        CREATE UNIQUE INDEX by_email ON t (email); CREATE INDEX by_name ON t (lower(name) DESC) WHERE rated = 'G';
        CREATE INDEX by_note ON t (id) WHERE note <> ''; CREATE INDEX by_twice ON t (twice(id));
        CREATE INDEX like_mine ON t (name)""")
    job.sync(tables=["public.*"], watermark="xmin", exclude=["note"], into={"schema": "dw"})
    job.target.run("CREATE INDEX mine ON dw.t (name)")
    assert indexes(job.target) == ["mine", "t_pkey"]

    assert job.sync(into={"schema": "dw", "indexes": True})["notices"] == [
        f'{job.name}.t: The index "by_note" was left out of dw.t: '
        'its column "note" is excluded, masked or transformed.',
        f'{job.name}.t: The index "by_twice" was left out of dw.t: it calls a function that the source defines.']
    assert indexes(job.target) == ["by_email", "by_name", "mine", "t_pkey"]

    job.source.run("UPDATE t SET email = 'c@x' WHERE id = 1; UPDATE t SET email = 'a@x' WHERE id = 2")
    assert job.sync()["notices"] == []
    job.source.run("DROP INDEX by_name, like_mine; CREATE INDEX by_rating ON t (rated)")
    job.sync()
    assert indexes(job.target) == ["by_email", "by_rating", "mine", "t_pkey"]

    job.sync(mask={"rated": "redact"})
    assert (indexes(job.target), job.target.types("dw.t")["rated"]) == (["by_email", "mine", "t_pkey"], "text")
    job.sync(into={"schema": "dw"})
    assert indexes(job.target) == ["mine", "t_pkey"]
