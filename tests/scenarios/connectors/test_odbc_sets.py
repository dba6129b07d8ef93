"""Table sets through ODBC, and the types that a copy's columns get."""
import concurrent.futures
import decimal
import signal
import threading
import urllib.parse

import pytest

from tests.harness.site import send

ROWS = ", ".join(f"({id}, 0, '2020-01-{id:02} 10:00:00')" for id in range(1, 21))
TABLES = f"""CREATE TABLE a (id integer PRIMARY KEY, n integer, at timestamp NULL); INSERT INTO a VALUES {ROWS};
             CREATE TABLE b (id integer PRIMARY KEY, n integer, at timestamp NULL); INSERT INTO b VALUES {ROWS};
             CREATE TABLE keyless (id integer, n integer, at timestamp NULL); INSERT INTO keyless VALUES {ROWS};"""
NAMES = "a", "b", "keyless"


@pytest.fixture
def maria(job, mariadb):
    """Each of these three fixtures is a function that runs a script in an empty database, which is the job's source."""
    mariadb.run(f"CREATE DATABASE {job.name} CHARACTER SET utf8mb4")
    job.connections["odbc"] = {"type": "odbc", "url": mariadb.url.replace("=erp", f"={job.name}")}
    job.settings.update(source="odbc", tables=["*"])
    yield lambda script: mariadb.run(f"USE {job.name}; SET sql_mode = 'ANSI_QUOTES'; {script}")
    mariadb.run(f"DROP DATABASE {job.name}")


@pytest.fixture
def sqlite(job, lite):
    lite.execute("PRAGMA journal_mode = wal")
    job.settings.update(table=None, tables=["*"])
    return lite.executescript


@pytest.fixture
def postgres(job):
    url = urllib.parse.urlsplit(job.source.url)
    job.connections["odbc"] = {"type": "odbc", "url": f"Driver=PostgreSQL Unicode;Server={url.hostname};"
                               f"Port={url.port};Database={url.path[1:]};UID={url.username};PWD={url.password}"}
    job.settings.update(source="odbc", tables=["*"])
    return job.source.run


@pytest.fixture(params=["maria", "sqlite", "postgres"])
def execute(request):
    return request.getfixturevalue(request.param)


def rows_read(run):
    return {table["target_table"].removeprefix("public."): table["rows_read"] for table in run["tables"]}


def totals(job):
    return [job.target.run(f"SELECT count(*), sum(n) FROM {name}")[0] for name in NAMES]


def column_types(job, table):
    return dict(job.target.run("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
                               "WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped "
                               "ORDER BY attnum", table))


def sync_around(job, step, change, **settings):
    """Makes `change` while a run is stopped at a breakpoint, and returns the run."""
    job.site.arm(step)
    run = job.start(**settings)
    slot = job.site.await_hit(step)
    try:
        change()
    finally:
        send(slot, signal.SIGCONT)
    done = job.site.await_run(run)
    assert done["state"] == "succeeded", done["error"]
    return done


def test_tables_of_any_name_are_found_and_views_are_not(job, execute):
    names = ["Mixed Case", "dot.ted", 'quo"te', "o'clock", "per%cent_", "back\\slash", "select", "größe"]
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in names]
    execute("".join(f"CREATE TABLE {name} (id integer PRIMARY KEY, card text); INSERT INTO {name} VALUES (1, 'x');"
                    for name in quoted) + 'CREATE VIEW seen AS SELECT * FROM "select"')
    assert rows_read(job.sync(exclude="card")) == dict.fromkeys(names, 1)
    for name in quoted:
        assert job.target.run(f"TABLE {name}") == [(1,)]


def test_a_databases_own_tables_and_parts_of_tables_are_left_out(job, sqlite, maria, postgres):
    postgres("""CREATE TABLE whole (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF whole DEFAULT;
                INSERT INTO whole VALUES (1)""")
    assert rows_read(job.sync(tables=["*.*"])) == {"whole": 1}

    sqlite("""CREATE TABLE counted (id integer PRIMARY KEY AUTOINCREMENT); INSERT INTO counted VALUES (1); ANALYZE;
              CREATE VIRTUAL TABLE words USING fts5 (word); CREATE VIEW broken AS SELECT * FROM missing""")
    assert rows_read(job.sync("--reload", job.name, source="lite", tables=["*"])) == {"counted": 1}


def test_all_tables_are_read_as_of_one_moment_and_then_followed(job, execute):
    execute(TABLES)
    change = "UPDATE a SET n = 1; UPDATE b SET n = 1, at = '2021-01-01' WHERE id = 5; DELETE FROM keyless WHERE id < 4"
    run = sync_around(job, "odbc.planned", lambda: execute(change), batch_rows=5, watermark="at")
    assert (totals(job), run["batches"], run["notices"]) == ([(20, 0)] * 3, 1, [])

    execute("UPDATE a SET n = 0")
    assert rows_read(job.sync())["a"] == 1
    assert totals(job) == [(20, 0), (20, 1), (17, 0)]

    execute("INSERT INTO a VALUES (21, 7, '2019-01-01 10:00:00'); DELETE FROM a WHERE id = 1")
    job.sync()
    assert totals(job) == [(20, 7), (20, 1), (17, 0)]


def test_a_table_that_fails_in_mid_read_holds_up_no_other_under_land_each(job, postgres):
    postgres(TABLES + """ALTER TABLE a ENABLE ROW LEVEL SECURITY; ALTER TABLE a FORCE ROW LEVEL SECURITY;
                         CREATE POLICY breaks ON a USING (1 / (id - 9) < 2)""")
    job.write(land="each", batch_rows=3)
    said = job.site.run("sync", job.name, status=1).stderr
    assert f"1 table did not land, and the others did. {job.name}.a: " in said and "division by zero" in said
    assert not job.target.has("a") and job.target.contents("b") == job.source.contents("b")


def test_a_table_that_lacks_the_sets_watermark_is_read_whole(job, sqlite):
    sqlite(TABLES + "ALTER TABLE b DROP at")
    job.write(watermark="att")
    assert 'has "att", which matches nothing' in job.site.run("sync", job.name, status=2).stderr
    job.write(watermark="at", into={"mode": "append"})
    assert f'{job.name}.b: ' in job.site.run("sync", job.name, status=2).stderr

    job.sync(into={})
    sqlite("UPDATE b SET n = 1; DELETE FROM b WHERE id = 1")
    assert rows_read(job.sync()) == {"a": 1, "b": 19, "keyless": 1}
    assert totals(job) == [(20, 0), (19, 19), (20, 0)]
    assert job.site.json("run", f"{job.name}.b", "--wait")[0]["rows_read"] == 19


def test_a_glob_with_a_dot_puts_the_tenants_of_several_databases_in_one_table(job, maria):
    for tenant, width in ("one", 1), ("two", 3):
        maria(f"""CREATE DATABASE {job.name}_{tenant}; USE {job.name}_{tenant};
                  CREATE TABLE t (id int PRIMARY KEY, code varchar({width}));
                  INSERT INTO t VALUES (1, '{"x" * width}')""")
    job.sync(tables=[f"{job.name}_*.*"], into={"schema_column": "tenant"})
    assert job.target.run("SELECT tenant, code FROM t ORDER BY 1") == \
        [(f"{job.name}_one", "x"), (f"{job.name}_two", "xxx")]


def test_init_writes_one_set_and_no_password(own_job, mariadb):
    site = own_job.site
    mariadb.run(f"CREATE DATABASE {own_job.name}; USE {own_job.name}; {TABLES}")
    url = mariadb.url.replace("=erp", f"={own_job.name}")
    site.run("init", "--from", url)
    text = (site.folder / "tidemark.yaml").read_text()
    assert "CANARY" not in text and 'tables: ["*"]' in text

    [run] = site.json("sync", env={"SOURCE_URL": url})
    assert rows_read(run) == dict.fromkeys(NAMES, 20)


def test_the_copy_balances_while_money_moves(job, maria):
    maria("""CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a SELECT seq, 0 FROM seq_1_to_200;
             CREATE TABLE b LIKE a; INSERT INTO b SELECT * FROM a; CREATE TABLE keyless (n int)""")
    transfers = "".join(f"""BEGIN; UPDATE a SET n = n - {id} WHERE id = {id}; UPDATE b SET n = n + {id} WHERE id = {id};
                            INSERT INTO keyless VALUES ({id}); COMMIT; DO sleep(0.002);""" for id in range(1, 201, 9))
    is_done = threading.Event()

    def keep_transferring():
        while not is_done.is_set():
            maria(transfers)

    moved = set()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_transferring)
        try:
            while len(moved) < 4 and not writer.done():
                job.sync(batch_rows=20)
                taken, given, noted = (total or 0 for _, total in totals(job))
                assert -taken == given == noted
                moved.add(given)
        finally:
            is_done.set()
        writer.result()


@pytest.mark.parametrize("database, change", [
    ("maria", "TRUNCATE b; INSERT INTO b SELECT * FROM a"),
    ("maria", "INSERT INTO spare SELECT * FROM a; RENAME TABLE b TO old, spare TO b"),
    ("postgres", "TRUNCATE b; INSERT INTO b TABLE a"),
    ("postgres", "INSERT INTO spare TABLE a; ALTER TABLE b RENAME TO old; ALTER TABLE spare RENAME TO b")])
def test_a_table_that_is_replaced_after_the_snapshot_is_not_taken_for_empty(job, request, database, change):
    execute = request.getfixturevalue(database)
    execute(TABLES + "CREATE TABLE spare (id integer PRIMARY KEY, n integer, at timestamp NULL)")

    # MariaDB tells the time of a table's creation in whole seconds.
    pause = "DO sleep(1);" if database == "maria" and "RENAME" in change else ""
    sync_around(job, "odbc.planned", lambda: execute(f"{pause} UPDATE a SET n = 1; {change}"), tables=NAMES, retries=1)
    assert totals(job) == [(20, 20), (20, 20), (20, 0)]


def test_an_engine_with_no_snapshots_is_named_and_read_in_the_sets_session(job, maria):
    maria(TABLES + "ALTER TABLE b ENGINE = MyISAM")
    run = job.sync(batch_rows=3, watermark="at")
    assert (totals(job), run["batches"]) == ([(20, 0)] * 3, 1)
    [notice] = run["notices"]
    assert "The engine of b has no snapshots, so it was not read as of the same moment as the other tables." in notice

    maria("DELETE FROM b WHERE id IN (2, 12); UPDATE b SET n = 1, at = at + INTERVAL 1 YEAR WHERE id > 12")
    job.sync()
    assert totals(job) == [(20, 0), (18, 8), (20, 0)]


@pytest.mark.slow_after_first
def test_an_excluded_column_is_not_read_under_a_new_name(job, execute):
    execute("CREATE TABLE a (id integer, card text, n integer); INSERT INTO a VALUES (1, 'CANARY', 2);"
            "CREATE TABLE b (card text, n integer)")
    job.sync(exclude="card")
    execute("ALTER TABLE a ADD note text; ALTER TABLE b ADD note text")
    job.sync()

    execute("ALTER TABLE a RENAME COLUMN card TO old_card")
    assert 'the source has renamed that column to "old_card"' in job.site.run("sync", job.name, status=2).stderr
    job.sync("--reload", job.name, exclude=["card", "old_card"])
    assert job.target.run("TABLE a") == [(1, 2, None)]


def test_mariadbs_types_are_narrowed_as_far_as_every_value_fits(job, maria):
    columns = [("tinyint(1)", 2, "smallint"), ("tinyint unsigned", 255, "smallint"), ("smallint", -32768, "smallint"),
               ("smallint unsigned", 65535, "integer"), ("mediumint unsigned", 2 ** 24 - 1, None),
               ("int", -2 ** 31, "integer"), ("int unsigned", 2 ** 32 - 1, "bigint"),
               ("smallint(7) zerofill", 65535, "integer"), ("bigint unsigned", 2 ** 64 - 1, "numeric"),
               ("decimal(5,2)", decimal.Decimal("-999.99"), "numeric(5,2)"),
               ("decimal(2,2) unsigned", decimal.Decimal("0.99"), "numeric(2,2)"), ("float", 0.5, "real"),
               ("varchar(3)", "🌱é ", "character varying(3)"), ("char(2) CHARSET latin1", "éé", "character varying(2)"),
               ("varchar(0)", "", "text"), ("enum('a', 'long')", "long", "text"), ("tinytext", "x", "text")]
    maria("CREATE TABLE t ({}); INSERT INTO t VALUES ({})".format(
        ", ".join(f"c{place} {column[0]}" for place, column in enumerate(columns)),
        ", ".join(f"'{column[1]}'" for column in columns)))
    job.sync()
    assert job.target.run("TABLE t") == [tuple(value for _, value, _ in columns)]
    assert column_types(job, "t") == {f"c{place}": column[2] or "bigint" for place, column in enumerate(columns)}


def test_postgresqls_types_are_narrowed_only_where_they_have_a_limit(job, postgres):
    postgres("""CREATE TABLE t (a smallint, b int, c boolean, d varchar(3), e varchar, f numeric(5,2), g numeric,
                                h oid);
                INSERT INTO t VALUES (1, 2, true, 'abc', repeat('x', 300), 1.5, 1.123456789012, 4294967295),
                                     (1, 2, false, '', '', 'NaN', 0, 0)""")
    job.sync()
    assert job.target.contents("t") == job.source.contents("t")
    assert list(column_types(job, "t").values()) == [
        "smallint", "integer", "boolean", "character varying(3)", "text", "numeric(5,2)", "numeric", "bigint"]


def test_sqlite_enforces_no_type_so_none_is_narrowed(job, sqlite):
    sqlite("CREATE TABLE t (a smallint, b varchar(2), c decimal(3,1)); INSERT INTO t VALUES (1 << 40, 'long', 123.456)")
    job.sync()
    assert job.target.contents("t") == ["(1099511627776,long,123.456)"]


def test_a_copy_widens_with_its_source_even_during_a_run(job, maria):
    maria("CREATE TABLE t (id smallint PRIMARY KEY, code varchar(2), price decimal(4,1), stamp int);"
          "INSERT INTO t VALUES (1, 'ab', 1.5, 1)")
    job.sync(tables=None, table="t", watermark="stamp")
    change = """ALTER TABLE t MODIFY id bigint, MODIFY code varchar(9), MODIFY price decimal(6,3);
                INSERT INTO t VALUES (2, 'ab  ', 1.555, 2)"""
    sync_around(job, "odbc.planned", lambda: maria(change), retries=1)
    assert job.target.contents("copy") == ["(1,ab,1.500,1)", '(2,"ab  ",1.555,2)']
    assert list(column_types(job, "copy").values()) == ["bigint", "character varying(9)", "numeric(6,3)", "integer"]


def test_an_expression_sees_wide_types_and_a_wide_column_stays(job, maria):
    maria("CREATE TABLE t (id int PRIMARY KEY, code varchar(2)); INSERT INTO t VALUES (2000000000, 'ab')")
    job.sync(tables=None, table="t", into={"condition": "id * 2 > 0"})
    maria("ALTER TABLE t ADD n smallint")
    job.sync("--reload", job.name, into={})
    assert column_types(job, "copy") == {"id": "bigint", "code": "text", "n": "smallint"}


def test_a_column_in_the_place_of_an_excluded_one_is_read_on_request(job, maria):
    maria("CREATE TABLE a (id integer PRIMARY KEY, card text); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1, 'x')")
    job.sync(exclude="card")
    maria("ALTER TABLE a RENAME COLUMN card TO note")
    assert "read_renamed" in job.fails(status=2)
    job.sync(read_renamed="note")
    assert job.target.run("TABLE a") == [(1, "x")]
