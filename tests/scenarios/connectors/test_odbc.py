"""MariaDB and SQLite through unixODBC, and PostgreSQL's driver as one whose tables are read with standard SQL."""
import datetime
import decimal
import os
import signal
import sqlite3
import urllib.parse

import pytest

LAX = "SET sql_mode = 'ALLOW_INVALID_DATES';"


@pytest.fixture
def other(job):
    url = urllib.parse.urlsplit(job.source.url)
    job.connections["other"] = {"type": "odbc", "url": f"Driver=PostgreSQL Unicode;Server={url.hostname};"
                                f"Port={url.port};Database={url.path[1:]};UID={url.username};PWD={url.password}"}
    job.settings.update(source="other", table="t")
    return job.source


@pytest.fixture(params=["erp", "lite", "other"])
def execute(request):
    """Runs a script in each of the three databases."""
    source = request.getfixturevalue(request.param)
    return source.executescript if request.param == "lite" else source.run


def insert_rows(count):
    """Each row's `at` is a day after the last one's, so only the last is within the lookback."""
    days = (datetime.date(2020, 1, 1) + datetime.timedelta(id) for id in range(count))
    return "INSERT INTO t VALUES " + ", ".join(f"({id}, '{day} 10:00:00')" for id, day in enumerate(days, 1))


def ids(job):
    return job.target.column("SELECT id FROM copy ORDER BY id")


def letters(job):
    return job.target.run("SELECT key, record FROM tidemark_load.dead_letter ORDER BY key")


def key_of_copy(job):
    return job.target.value("SELECT max(pg_get_constraintdef(oid)) FROM pg_constraint "
                            "WHERE conrelid = 'copy'::regclass AND contype = 'p'")


def sync_around(job, step, change, **settings):
    """Makes `change` while a run is stopped at a breakpoint, and returns the run."""
    job.site.arm(step)
    run = job.start(**settings)
    slot = job.site.await_hit(step)
    try:
        change()
    finally:
        os.kill(slot, signal.SIGCONT)
    done = job.site.await_run(run)
    assert done["state"] == "succeeded", done["error"]
    return done


def test_mariadbs_values_arrive_exactly(job, erp):
    erp.run(r"""CREATE TABLE t (id bigint unsigned PRIMARY KEY, exact decimal(40,20), wide double, narrow float,
                                at datetime(6), day date, `odd"name` longtext, bytes longblob, secret text);
                INSERT INTO t VALUES (18446744073709551615, 7310000000.12345678901234567890, 0.1e0 + 0.2e0, 16777215,
                                      '2024-01-31 08:00:00.000001', '2024-02-29', repeat('é🌱\t\\\n', 40000),
                                      repeat(x'00ff', 50000), 'x'), (0, NULL, NULL, NULL, NULL, NULL, '', '', 'x')""")
    job.sync(exclude="secret")
    empty, full = [(*row[:-1], bytes(row[-1])) for row in job.target.run("SELECT * FROM copy ORDER BY id")]
    assert empty == (0, None, None, None, None, None, "", b"")
    assert full == (2 ** 64 - 1, decimal.Decimal("7310000000.12345678901234567890"), 0.1 + 0.2, 16777215,
                    datetime.datetime(2024, 1, 31, 8, 0, 0, 1), datetime.date(2024, 2, 29), "é🌱\t\\\n" * 40000,
                    b"\x00\xff" * 50000)
    assert job.counts() == {"read": 2, "unchanged": 2}


def test_ranges_of_a_key_leave_no_row_out_and_take_none_twice(job, erp):
    erp.run("CREATE TABLE t (id varchar(9) PRIMARY KEY, n int);"
            "INSERT INTO t SELECT concat(elt(seq % 3 + 1, 'a', 'B', 'é''x'), seq), nullif(seq % 5, 0) "
            "FROM seq_1_to_100")
    assert job.counts(batch_rows=25) == {"read": 100, "written": 100}
    job.sync("--reload", job.name, table=None, query="SELECT * FROM t;", key="n",
             into={"table": "again", "mode": "append"})
    assert job.target.contents("again") == job.target.contents("copy")


def test_a_watermark_misses_no_tie_no_null_and_nothing_after_a_future_stamp(job, erp):
    erp.run("CREATE TABLE t (id int PRIMARY KEY, at datetime);"
            "INSERT INTO t VALUES (1, '2020-01-01'), (7, '2024-01-01 10:00')")
    job.sync(watermark="at", window={"zone": "UTC"})
    erp.run("INSERT INTO t VALUES (3, '2024-01-01 10:00'), (4, '2024-01-01 09:55'), (9, NULL), (10, '2099-01-01')")
    assert job.counts() == {"read": 5, "written": 4, "unchanged": 1}
    erp.run("INSERT INTO t VALUES (11, now())")
    assert job.counts()["written"] == 1
    erp.run("DROP TABLE t")
    assert "doesn't exist" in job.fails(status=2)


def test_sqlites_values_arrive_exactly(job, lite):
    rows = [(2 ** 62 + 1, 0.1 + 0.2, "é\t🌱" * 40000, b"\x00\xff" * 50000), (2, None, "", None)]
    lite.execute("CREATE TABLE t (id integer PRIMARY KEY, wide real, note text, bytes blob)")
    lite.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    job.sync(batch_rows=1, watermark="id", window={"lookback": "0"})
    assert [(*row[:-1], row[-1] and bytes(row[-1])) for row in job.target.run("TABLE copy ORDER BY id DESC")] == rows
    assert job.counts() == {"read": 1, "unchanged": 1}


def test_a_value_that_sqlite_holds_against_its_columns_type_is_never_changed(job, lite):
    lite.executescript("CREATE TABLE t (id integer PRIMARY KEY, n integer, price decimal(10,2), code varchar(2));"
                       "INSERT INTO t VALUES (1, 1, 1234567.89, 'longer than two')")
    job.sync()
    assert job.target.run("SELECT price::text, code FROM copy") == [("1234567.89", "longer than two")]
    lite.execute("INSERT INTO t (id, n) VALUES (2, '12 pieces')")
    assert "12 pieces" in job.fails()


@pytest.mark.parametrize("url, message", [
    ("Driver=/usr/lib/libother.so;PWD=CANARY", "whose DRIVER a cluster's worker does not take"),
    ("Driver=SQLite3;Database=/etc/passwd", "not under this worker's --files"),
])
def test_a_clusters_worker_loads_no_library_and_opens_no_file_that_a_url_names(job, url, message):
    job.connections["erp"] = {"type": "odbc", "url": url}
    error = job.fails(source="erp", table="t", status=2)
    assert message in error and "CANARY" not in error


def test_mariadbs_bits_load_and_ranges_of_an_enum_do_not_overlap(job, erp):
    erp.run("CREATE TABLE t (size enum('s', 'm', 'l', 'xl'), n int, flag bit(1), PRIMARY KEY (size, n));"
            "INSERT INTO t SELECT seq DIV 2 + 1, seq % 2, seq % 2 FROM seq_0_to_7")
    assert job.counts(batch_rows=2) == {"read": 8, "written": 8}
    assert job.target.run("SELECT DISTINCT n, flag FROM copy ORDER BY n") == [(0, False), (1, True)]


def test_sqlites_decimals_keep_every_digit(job, lite):
    lite.executescript("CREATE TABLE t (a decimal(20,2), b numeric, at datetime);"
                       "INSERT INTO t VALUES (12345678901234.56, 9007199254740993, '2024-01-31T10:00:00.5Z')")
    job.sync()
    assert job.target.contents("copy") == ['(12345678901234.56,9007199254740993,"2024-01-31 10:00:00.5")']


@pytest.mark.parametrize("kind, value, message", [
    ("datetime", "'2024-01-31 10:00:00+02:00'", "cannot hold"), ("date", "'2024-01-31 10:11:12'", "cannot hold"),
    ("text", "'a' || char(0) || 'b'", "NUL character")])
def test_no_value_of_sqlites_is_cut(job, lite, kind, value, message):
    lite.executescript(f"CREATE TABLE t (a {kind}); INSERT INTO t VALUES ({value})")
    assert message in job.fails()


@pytest.mark.parametrize("definition", [
    "(id int PRIMARY KEY, n int)", "(id int, n int)", "(id int, n int, KEY (id))"])
def test_mariadb_is_read_as_of_one_moment(job, erp, definition):
    erp.run(f"CREATE TABLE t {definition}; INSERT INTO t SELECT seq, 0 FROM seq_1_to_100")
    change = "UPDATE t SET n = 1; UPDATE t SET id = -id WHERE id > 90; DELETE FROM t WHERE id BETWEEN 2 AND 5"
    with erp.defaults(tx_isolation="READ-COMMITTED"):
        sync_around(job, "read.begun", lambda: erp.run(change), batch_rows=3, watermark="id")
    assert job.target.run("SELECT * FROM copy ORDER BY id") == [(id, 0) for id in range(1, 101)]


def test_pages_follow_a_key_of_any_type(job, erp):
    erp.run(LAX + """CREATE TABLE t (a bit(3), b varchar(2) CHARACTER SET latin1, c date, d float, e varbinary(2),
                                     f decimal(30, 25), PRIMARY KEY (a, b, c, d, e, f));
        INSERT INTO t SELECT seq & 1, if(seq & 2, 'é', 'Z'), if(seq & 4, '2024-02-31', '0000-00-00'),
                             if(seq & 8, 0.1, 0.1000001), if(seq & 16, x'ff', x'00'),
                             1 + (seq >> 5) * 0.00000000000000000001
        FROM seq_0_to_63""")
    assert job.counts(batch_rows=1, columns={"c": "text"}) == {"read": 64, "written": 64}


def test_no_default_of_mariadbs_cuts_a_read(job, erp):
    erp.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT seq FROM seq_1_to_500")
    with erp.defaults(sql_select_limit=7, max_join_size=10, group_concat_max_len=4, sql_mode="ORACLE"):
        assert job.counts(batch_rows=100) == {"read": 500, "written": 500}
        job.sync("--reload", job.name, table=None, query="SELECT group_concat(id) AS ids FROM t", into={"table": "one"})
    assert job.target.value("SELECT cardinality(string_to_array(ids, ',')) FROM one") == 500


def test_invisible_columns_are_read(job, erp):
    erp.run("CREATE TABLE t (id int PRIMARY KEY AUTO_INCREMENT INVISIBLE, name text, n int INVISIBLE DEFAULT 7);"
            "INSERT INTO t VALUES ('a'), ('a')")
    job.sync()
    assert job.target.contents("copy") == ["(1,a,7)", "(2,a,7)"]


def test_a_unique_index_is_the_key_only_if_it_covers_every_row(job, execute):
    execute("CREATE TABLE t (a int, b int NOT NULL, c int NOT NULL, d int NOT NULL);"
            "INSERT INTO t VALUES (1, 0, 1, 1), (2, 0, 2, 1);"
            "CREATE UNIQUE INDEX i1 ON t (a); CREATE INDEX i2 ON t (b); CREATE UNIQUE INDEX i5 ON t (d, c)")
    if job.settings["source"] != "erp":
        execute("CREATE UNIQUE INDEX i3 ON t (b) WHERE b > 0; CREATE UNIQUE INDEX i4 ON t (b, (c + 1))")
    job.sync()
    assert key_of_copy(job) == "PRIMARY KEY (d, c)"


def test_sqlites_times_are_compared_as_times(job, lite):
    lite.executescript("CREATE TABLE t (id integer PRIMARY KEY, at text); CREATE VIEW v AS SELECT * FROM t;"
                       "INSERT INTO t VALUES (0, '2024-11-03T09:00:00+09:00'), (1, '2024-11-03 01:50:00-04:00')")
    job.sync(table="v", key="id", watermark="at")
    lite.execute("INSERT INTO t VALUES (2, '2024-11-03 01:05:00-05:00'), (3, '2024-11-02T20:00-10:00'), "
                 "(4, '2024-11-03T05:45:00Z'), (5, 'unknown')")
    assert job.counts() == {"read": 5, "written": 4, "unchanged": 1}
    assert job.checkpoint()["watermark"] == {"at": "2024-11-03 01:05:00-05:00"}


def test_times_are_sent_as_typed_parameters(job, other):
    other.run("CREATE TABLE t (id int, at timestamp);"
              "INSERT INTO t VALUES (1, '2024-01-02 10:00:00.000001'), (2, '2024-01-02 10:00:00.000002')")
    job.connections["other"]["url"] += ";UseServerSidePrepare=0"  # so that the driver spells out its parameters
    job.write(table=None, query="SELECT *, current_query() AS sql FROM t", key="id", watermark="at")
    job.site.run("apply")
    job.site.run("run", job.name, "--wait", "--from", "2024-01-02T12:00:00.000002+02:00")
    (id, _, sql), = job.target.run("TABLE copy")
    assert id == 2 and "'2024-01-02 10:00:00.000002'::timestamp" in sql


def test_a_retry_knows_from_stored_flags_which_columns_have_values_that_do_not_fit(job, erp):
    erp.run(LAX + "CREATE TABLE t (id int PRIMARY KEY, day date); INSERT INTO t VALUES (4711, '0000-00-00')")
    job.fails()
    run = job.site.database.value("SELECT max(id) FROM tidemark.run WHERE collection = %s", job.name)
    assert job.results(run, "accumulator->'flags'") == [({"misfit day": True},)]

    assert "0000-00-00" in job.site.run("retry", run, "--wait", status=1).stderr
    assert not job.target.has("copy")


def test_a_value_that_does_not_fit_costs_at_most_its_row(job, erp):
    erp.run(LAX + "CREATE TABLE t (id int PRIMARY KEY, day date, at datetime);"
            "INSERT INTO t VALUES (4711, '0000-00-00', NULL), (4712, NULL, '2024-02-31 10:00'),"
            "(5, '2024-01-01', NULL)")
    error = job.fails()
    assert '(id = 4711): column "day" is date' in error and "0000-00-00" in error
    assert "than the 1 that max_rejected allows" in job.fails(max_rejected=1)
    assert job.counts(max_rejected=2) == {"read": 3, "written": 1, "rejected": 2}
    assert letters(job) == [(["4711"], {"id": 4711, "day": "0000-00-00", "at": None}),
                            (["4712"], {"id": 4712, "day": None, "at": "2024-02-31 10:00:00"})]

    job.target.run("""UPDATE tidemark_load.dead_letter SET record = record || '{"day": "1999-01-01"}' """)
    run, = job.site.json("dead-letters", "replay", job.name)
    assert (run["rows_written"], run["rows_rejected"]) == (1, 1)
    assert job.target.contents("copy") == ["(4711,1999-01-01,)", "(5,2024-01-01,)"]


def test_a_value_that_does_not_fit_lands_in_a_column_that_can_hold_it(job, lite):
    lite.executescript("CREATE TABLE t (id integer PRIMARY KEY, n integer, at datetime, day date, done boolean);"
                       "INSERT INTO t VALUES (1, '12 pieces', '2024-01-31 10:00+02:00', '2024-01-31 00:00:00', 'true'),"
                       "(2, 7, '2024-01-31 10:00', '2024-02-01', 0)")
    assert job.counts(columns={"n": "text", "at": "timestamptz"}) == {"read": 2, "written": 2}
    assert job.target.run("SELECT n, (at AT TIME ZONE 'UTC')::text, day::text, done FROM copy ORDER BY id") == [
        ("12 pieces", "2024-01-31 08:00:00", "2024-01-31", True), ("7", "2024-01-31 10:00:00", "2024-02-01", False)]


def test_bad_characters_are_rejected_or_replaced(job, lite):
    lite.executescript("CREATE TABLE t (id integer PRIMARY KEY, name text); INSERT INTO t VALUES (0, x'c3a9'),"
                       "(1, 'a' || char(0) || 'b'), (2, CAST(x'63e9' AS text)), (3, CAST(x'eda080' AS text))")
    assert '(id = 1): column "name" has a NUL' in job.fails()
    assert job.counts(max_rejected=3) == {"read": 4, "written": 1, "rejected": 3}
    assert letters(job)[0] == (["1"], {"id": 1, "name": {"bytes": "610062"}})
    assert job.site.json("dead-letters", "replay", job.name)[0]["rows_rejected"] == 3
    assert "NUL character" in job.query(status=1).stderr

    assert job.sync(bad_characters="replace")["notices"] == ["Bad characters replaced by U+FFFD: 3."]
    assert job.target.column("SELECT name FROM copy ORDER BY id") == ["é", "a\ufffdb", "c\ufffd", "\ufffd"]
    assert not letters(job)


def test_a_replaced_table_or_file_is_read_afresh(job, erp, lite):
    def make(name):
        return f"CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, '{name}'), (9000, 'z')"

    lite.executescript(make("old"))
    job.sync(source="lite", watermark="id")
    with sqlite3.connect(job.site.files / "next.db") as replacement:
        replacement.executescript(make("new"))
    (job.site.files / "next.db").rename(job.site.files / f"{job.name}.db")
    assert job.sync()["notices"] == ["The source's table has been replaced or altered, so all rows were read."]
    assert job.target.contents("copy") == ["(1,new)", "(9000,z)"]

    erp.run(make("old"))
    job.sync("--reload", job.name, source="erp")
    erp.run("DROP TABLE t;" + make("new"))
    job.sync()
    assert job.target.contents("copy") == ["(1,new)", "(9000,z)"]


def test_deletes_changed_keys_and_late_rows_are_followed(job, execute):
    execute("CREATE TABLE t (id int PRIMARY KEY, at timestamp NULL);" + insert_rows(9))
    job.sync(watermark="at", batch_rows=2)
    execute("DELETE FROM t WHERE id = 2; UPDATE t SET id = 13, at = '2020-02-01 10:00:00' WHERE id = 3")
    assert job.counts() == {"read": 2, "written": 1, "unchanged": 1, "deleted": 2}
    execute("UPDATE t SET id = 14 WHERE id = 4")
    job.sync()
    assert ids(job) == [1, 5, 6, 7, 8, 9, 13, 14]
    execute("UPDATE t SET at = '2020-01-20 10:00:00' WHERE id = 1")
    assert job.counts()["written"] == 1
    execute("TRUNCATE t" if job.settings["source"] == "erp" else "DELETE FROM t")
    job.sync()
    assert ids(job) == []


def test_a_table_with_no_key_is_mirrored_as_a_multiset(job, execute):
    execute(f"CREATE TABLE t (id int, at timestamp NULL); {insert_rows(3)}; {insert_rows(3)}")
    job.sync(watermark="at", batch_rows=1)
    execute("INSERT INTO t VALUES (4, NULL), (4, NULL), (3, '2020-01-03 10:00:00')")
    assert job.counts() == {"read": 5, "written": 3, "unchanged": 2}
    execute("DELETE FROM t WHERE id IN (1, 4); INSERT INTO t VALUES (1, '2020-01-01 10:00:00')")
    job.sync()
    assert ids(job) == [1, 2, 2, 3, 3, 3]


def test_no_commit_is_missed_however_late(job, erp):
    erp.run("CREATE TABLE t (id int PRIMARY KEY, at datetime);" + insert_rows(9))
    with erp.transaction("INSERT INTO t VALUES (10, '2019-01-01'); DELETE FROM t WHERE id = 1"):
        job.sync(watermark="at")
    job.sync()
    assert ids(job) == list(range(2, 11))

    sync_around(job, "odbc.planned", lambda: erp.run("INSERT INTO t VALUES (11, '2019-01-01')"))
    assert ids(job) == list(range(2, 12))


def test_a_late_row_in_place_of_a_deleted_one_changes_sqlites_digest(job, lite):
    lite.executescript("CREATE TABLE t (id integer PRIMARY KEY, at datetime);" + insert_rows(9))
    job.sync(watermark="at")
    lite.execute("INSERT INTO t VALUES (10, '2021-01-01')")
    assert job.counts() == {"read": 2, "written": 1, "unchanged": 1}
    assert job.counts() == {"read": 1, "unchanged": 1}
    assert job.checkpoint()["unread"]["count"] == 9
    lite.execute("UPDATE t SET id = 11 WHERE id = 1")
    job.sync()
    assert ids(job) == list(range(2, 12))


def test_mariadb_lists_no_keys_while_its_old_rows_keep_still(job, erp):
    def count_rows_sent():
        before = int(erp.run("SHOW GLOBAL STATUS LIKE 'Rows_sent'")[0][1])
        assert job.counts()["written"] == 1
        return int(erp.run("SHOW GLOBAL STATUS LIKE 'Rows_sent'")[0][1]) - before

    erp.run("CREATE TABLE t (id int PRIMARY KEY, at datetime);" + insert_rows(500))
    job.sync(watermark="at")
    for id, change, is_listed in [(2022, "", False), (2023, "DELETE FROM t WHERE id = 1", True), (2024, "", None),
                                  (2025, "", False)]:
        erp.run(f"INSERT INTO t VALUES ({id}, '{id}-01-01'); {change}")
        sent = count_rows_sent()
        assert is_listed is None or (sent >= 499) == is_listed


def test_a_mirror_spares_the_old_version_of_a_rejected_row(job, erp):
    erp.run(LAX + "CREATE TABLE t (id int PRIMARY KEY, at datetime);" + insert_rows(5) + ", (6, '0000-00-00');"
            "ALTER TABLE t ADD day date")
    job.sync(watermark="at", max_rejected=2)
    erp.run(LAX + "UPDATE t SET day = '0000-00-00', at = '2021-01-01' WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert job.counts() == {"read": 2, "unchanged": 1, "rejected": 1, "deleted": 1}
    assert ids(job) == [1, 3, 4, 5] and [key for key, _ in letters(job)] == [["1"], ["6"]]
    erp.run("DELETE FROM t WHERE id IN (3, 6)")
    job.sync("--full")
    assert ids(job) == [1, 4, 5] and [key for key, _ in letters(job)] == [["1"]]


def test_a_mirror_keeps_a_row_whose_key_fits_only_its_declared_type(job, lite):
    lite.executescript("CREATE TABLE t (id int PRIMARY KEY, at datetime);" + insert_rows(3) + ", ('x', '2019-01-01')")
    job.sync(watermark="at", columns={"id": "text"})
    lite.execute("DELETE FROM t WHERE id = 1")
    job.sync()
    assert ids(job) == ["2", "3", "x"]


def test_sqlites_offsets_in_a_timestamptz_cost_no_complete_read(job, lite):
    lite.executescript("CREATE TABLE t (id integer PRIMARY KEY, at datetime); INSERT INTO t VALUES "
                       "(1, '2020-01-01T10:00:00+02:00'), (2, '2020-01-02 10:00-05:00'), (3, '2020-01-03T10:00:00Z')")
    job.sync(watermark="at", columns={"at": "timestamptz"})
    lite.execute("DELETE FROM t WHERE id = 1")
    assert job.counts() == {"read": 1, "unchanged": 1, "deleted": 1}


def test_a_secret_in_a_query_is_not_stored_with_the_plan(job, lite, monkeypatch):
    monkeypatch.setitem(job.site.env, "TENANT_TOKEN", "s3cret-tenant")
    lite.executescript("CREATE TABLE t (id int, tenant text); INSERT INTO t VALUES (1, 's3cret-tenant'), (2, 'other')")
    del job.settings["table"]
    job.sync(query="SELECT id FROM t WHERE tenant = '${env.TENANT_TOKEN}'")

    assert ids(job) == [1]
    assert job.site.database.value("SELECT count(*) FROM tidemark.run r WHERE r::text LIKE '%%s3cret%%'") == 0


def test_a_missing_table_is_a_mistake_in_the_settings_whatever_its_name(job, execute):
    assert "table cannot be read" in job.fails(table="busy_blocks", status=2)
