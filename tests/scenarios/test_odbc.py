"""MariaDB and SQLite, through unixODBC."""
import datetime
import decimal

import pytest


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
    assert [rows for rows, in job.results(job.sync(batch_rows=25)["run"])] == [100]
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
