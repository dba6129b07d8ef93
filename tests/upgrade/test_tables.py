"""Database tables that the release loaded."""
import pytest

from tests.upgrade.release import assert_migrated, upgrade

ROWS = 30
FILL = f"INSERT INTO t (id, name, stamp) SELECT n, 'n' || n, n FROM generate_series(1, {ROWS}) n;"
KEYED = "CREATE TABLE t (id int PRIMARY KEY, name text, stamp int);" + FILL
KEYLESS = "CREATE TABLE t (id int, name text, stamp int);" + FILL + "INSERT INTO t SELECT * FROM t WHERE id = 9;"
BY_STAMP = {"watermark": "stamp", "window": {"lookback": "0"}}
INSERT = "INSERT INTO t VALUES (100, 'new', 100);"
UPDATE = "UPDATE t SET name = 'changed', stamp = 101 WHERE id = 1;"


def assert_incremental(run):
    """The run read the few rows that had changed, and perhaps the one at the checkpoint."""
    assert run["rows_read"] <= 4, run["notices"]


@pytest.mark.parametrize("table, settings", [
    pytest.param(KEYED, {"watermark": "xmin"}, id="xmin"),
    pytest.param(KEYED, {"watermark": "stamp"}, id="a column found by xmin"),
    pytest.param(KEYED, {**BY_STAMP, "scan": "watermark"}, id="a column found by its value"),
    pytest.param(KEYLESS, {"watermark": "xmin"}, id="keyless"),
])
def test_a_table_goes_on_from_its_checkpoint_and_becomes_a_mirror(job, table, settings):
    job.source.run(table)
    job.sync(table="t", **settings)
    upgrade(job.site)

    job.source.run(INSERT)
    assert_incremental(job.sync())
    job.assert_copied()
    assert_migrated(job.target)

    job.source.run(UPDATE + "DELETE FROM t WHERE id = 2")
    job.sync()
    job.assert_copied()
    assert job.site.json("status")[0]["deletes"] == "every_run"


def test_a_row_that_changed_since_the_release_last_ran_is_updated(job):
    job.source.run(KEYED)
    job.sync(table="t", watermark="xmin")
    job.target.run("ALTER TABLE copy ADD own text DEFAULT 'mine'; ALTER TABLE copy ALTER own DROP DEFAULT")
    upgrade(job.site)

    job.source.run(UPDATE)
    run = job.sync()
    assert_incremental(run)
    assert run["rows_written"] == 1
    assert job.target.contents("(SELECT id, name, stamp FROM copy WHERE own = 'mine')") == job.source.contents("t")


def test_a_partitioned_table_with_an_enum_goes_on_from_its_checkpoint(job):
    job.source.run("CREATE TYPE mood AS ENUM ('good', 'bad');"
                   "CREATE TABLE t (id int PRIMARY KEY, name text, stamp int, mood mood DEFAULT 'good') "
                   "PARTITION BY RANGE (id);"
                   "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);"
                   "CREATE TABLE high PARTITION OF t DEFAULT;" + FILL)
    job.sync(table="t", watermark="xmin")
    upgrade(job.site)

    job.source.run(INSERT + UPDATE)
    assert_incremental(job.sync())
    job.assert_copied()
    assert job.target.types("copy")["mood"] == "mood"


def test_a_materialized_view_gains_its_key_and_then_reads_only_changes(job):
    """The release saw no key here, and a new key takes one complete read."""
    job.source.run(KEYED + "CREATE MATERIALIZED VIEW m AS TABLE t; CREATE UNIQUE INDEX ON m (id)")
    job.sync(table="m", watermark="xmin")
    upgrade(job.site)

    job.source.run(INSERT + "REFRESH MATERIALIZED VIEW CONCURRENTLY m")
    job.sync()
    job.assert_copied("m")

    job.source.run(UPDATE + "REFRESH MATERIALIZED VIEW CONCURRENTLY m")
    assert_incremental(job.sync())
    job.assert_copied("m")


@pytest.mark.parametrize("table", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_a_stateless_collection_still_replaces(job, table):
    job.source.run(table)
    job.sync(table="t")
    upgrade(job.site)

    job.source.run(INSERT + "DELETE FROM t WHERE id = 2")
    run = job.sync()
    assert (run["rows_written"], run["rows_deleted"]) == (1, 1)
    job.assert_copied()
    assert_migrated(job.target)


def test_a_view_goes_on_from_its_checkpoint_and_keeps_rows_that_left_it(job):
    job.source.run(KEYED + "CREATE VIEW v AS TABLE t")
    job.sync(table="v", key="id", **BY_STAMP)
    upgrade(job.site)

    job.source.run(INSERT + UPDATE)
    expected = job.source.contents("t")
    job.source.run("DELETE FROM t WHERE id = 2")
    assert_incremental(job.sync())
    assert job.target.contents("copy") == expected


def test_a_projection_with_a_key_goes_on_from_its_checkpoint(job):
    job.source.run(KEYED)
    job.sync(table="t", watermark="xmin", into={"projection": {"id": "id", "loud": "upper(name)"}})
    upgrade(job.site)

    job.source.run(INSERT + UPDATE)
    assert_incremental(job.sync())
    job.assert_copied("(SELECT id, upper(name) FROM t)")


@pytest.mark.parametrize("table, into, expected", [
    pytest.param(KEYED, {"condition": "id % 3 <> 0"}, "SELECT * FROM t WHERE id % 3 <> 0", id="condition"),
    pytest.param(KEYED, {"transformer": "same", "key": "id"}, "TABLE t", id="transformer"),
    pytest.param(KEYLESS, {"projection": {"rest": "id % 3"}}, "SELECT id % 3 FROM t", id="no key and a projection"),
])
def test_a_transformed_table_stays_right_though_it_may_be_read_again(job, table, into, expected):
    job.site.install("#!/bin/sh\ncat", "same")
    job.source.run(table)
    job.sync(table="t", watermark="xmin", into=into)
    upgrade(job.site)

    for change in INSERT, UPDATE + "DELETE FROM t WHERE id = 2":
        job.source.run(change)
        job.sync()
        job.assert_copied(f"({expected})")


def test_a_view_with_no_key_and_a_transform_doubles_no_row_of_its_lookback(job):
    job.source.run(KEYLESS + "CREATE VIEW v AS TABLE t")
    job.sync(table="v", watermark="stamp", window={"lookback": "5"}, into={"projection": {"rest": "id % 3"}})
    upgrade(job.site)

    job.source.run(INSERT)
    run = job.sync()
    assert run["rows_read"] < ROWS / 2
    assert run["rows_written"] == 1
    job.assert_copied("(SELECT id % 3 FROM t)")


def test_a_table_set_goes_on_and_picks_up_a_new_table(job):
    def rows_read():
        return {run["collection"].removeprefix(job.name): run["rows_read"] for run in job.site.json("sync")}

    job.source.run(KEYED + "CREATE TABLE u AS TABLE t; ALTER TABLE u ADD PRIMARY KEY (id)")
    job.write(tables=["public.*"], watermark="xmin", into={"schema": "shop"})
    assert rows_read() == {"": 0, ".t": ROWS, ".u": ROWS}
    upgrade(job.site)

    job.source.run(INSERT + "CREATE TABLE v AS SELECT 1 AS id")
    [run] = job.site.json("sync")
    assert {table["target_table"]: table["rows_read"] for table in run["tables"]} == \
        {"shop.t": 1, "shop.u": 0, "shop.v": 1}
    for table in "t", "u", "v":
        assert job.target.contents(f"shop.{table}") == job.source.contents(table)


def test_the_tables_of_a_set_over_several_schemas_stay_where_they_are(job):
    job.source.run("""CREATE SCHEMA s1; CREATE TABLE s1.a (id int PRIMARY KEY); INSERT INTO s1.a VALUES (1);
                      CREATE SCHEMA s2; CREATE TABLE s2."B b" (id int PRIMARY KEY); INSERT INTO s2."B b" VALUES (1)""")
    job.write(tables=["s*.*"], watermark="xmin")
    job.site.run("sync")
    upgrade(job.site)

    job.source.run("INSERT INTO s1.a VALUES (2); CREATE TABLE s2.a AS SELECT 3 AS id")
    [run] = job.site.json("sync")
    assert {table["target_table"]: table["rows_read"] for table in run["tables"]} == \
        {"public.a": 1, "public.B b": 0, "s2.a": 1}
    assert job.site.database.column("SELECT name FROM tidemark.collection WHERE family IS NOT NULL ORDER BY 1") == \
        job.site.database.column("SELECT %s || unnest('{.a,.B b,.s2.a}'::text[]) ORDER BY 1", job.name)


@pytest.fixture(params=["erp", "lite"])
def odbc(request, job):
    """A function that runs SQL in MariaDB or SQLite, whose table `t` the release has loaded."""
    database = request.getfixturevalue(request.param)
    run = database.run if request.param == "erp" else lambda sql: database.execute(sql).fetchall()
    run("CREATE TABLE t (id integer PRIMARY KEY, name text, stamp integer)")
    run("INSERT INTO t VALUES " + ", ".join(f"({n}, 'n{n}', {n})" for n in range(1, ROWS + 1)))
    job.sync(**BY_STAMP)
    return run


def assert_copied_over_odbc(job, odbc):
    assert job.target.contents("copy") == sorted("({},{},{})".format(*row) for row in odbc("SELECT * FROM t"))


def test_an_odbc_table_goes_on_from_its_checkpoint_and_becomes_a_mirror(job, odbc):
    file = job.target.value("SELECT pg_relation_filenode('copy')")
    upgrade(job.site)

    odbc(INSERT)
    odbc(UPDATE)
    assert_incremental(job.sync())
    assert_copied_over_odbc(job, odbc)
    assert_migrated(job.target)
    assert job.target.types("copy") == {"id": "bigint", "name": "text", "stamp": "bigint"}
    assert job.target.value("SELECT pg_relation_filenode('copy')") == file

    odbc("DELETE FROM t WHERE id = 2")
    job.sync()
    assert_copied_over_odbc(job, odbc)


# A copy that holds rows which its source lacks may be someone's archive.

def assert_asks_about_missing_rows(job):
    """The run fails, changes nothing, and names the three answers."""
    error = job.fails(status=2)
    for word in "missing", "delete", "mark", "keep":
        assert word in error


def load_an_archive(job, table):
    job.source.run(table)
    job.sync(table="t", watermark="xmin")
    job.source.run("DELETE FROM t WHERE id = 2")
    job.sync()
    upgrade(job.site)

    job.source.run(INSERT)
    assert_asks_about_missing_rows(job)


@pytest.mark.parametrize("table", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_the_answer_delete_removes_the_rows_that_the_source_lacks(job, table):
    load_an_archive(job, table)
    assert job.sync(into={"missing": "delete"})["rows_deleted"] == 1
    job.assert_copied()

    job.source.run("DELETE FROM t WHERE id = 3")
    job.sync()
    job.assert_copied()


def test_the_answer_mark_marks_them(job):
    load_an_archive(job, KEYED)
    assert_incremental(job.sync(into={"missing": "mark"}))
    assert job.target.column("SELECT id FROM copy WHERE _tidemark_deleted_at IS NOT NULL") == [2]
    live = "(SELECT id, name, stamp FROM copy WHERE _tidemark_deleted_at IS NULL)"
    assert job.target.contents(live) == job.source.contents("t")


def test_the_answer_keep_keeps_them(job):
    load_an_archive(job, KEYED)
    assert_incremental(job.sync(into={"missing": "keep"}))
    job.assert_copied("(TABLE t UNION ALL VALUES (2, 'n2', 2))")
    assert job.site.json("status")[0]["deletes"] == "never"


def test_a_complete_read_asks_too(job):
    load_an_archive(job, KEYED)
    assert "missing" in job.fails("--full", status=2)


def test_an_archive_of_an_odbc_table_asks_too(job, odbc):
    odbc("DELETE FROM t WHERE id = 2")
    upgrade(job.site)

    assert_asks_about_missing_rows(job)
    job.sync(into={"missing": "delete"})
    assert_copied_over_odbc(job, odbc)
