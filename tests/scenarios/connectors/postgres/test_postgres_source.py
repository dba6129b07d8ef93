"""Reading PostgreSQL: every value arrives unchanged, in even batches, under one snapshot."""
import signal
import threading

import pytest

from tests.harness.postgres import Database, Server
from tests.harness.site import send
from tests.harness.waiting import wait_for

BUILT_IN = {
    "smallint": "-32768", "bigint": "9007199254740993", "numeric": "7310000000.123456789012000",
    "numeric(7,2)": "NaN", "real": "1.17549435e-38", "double precision": "-0", "money": "12.34", "boolean": "t",
    "text": "tab\there \\N \n \"é\" 🌱", "character(5)": "ab", "character varying(9)": "", '"char"': "x",
    "name": "n", "bytea": "\\x00ff", "date": "0044-03-15 BC", "time(3) with time zone": "23:59:59.999+05:30",
    "timestamp without time zone": "infinity", "timestamp with time zone": "2024-03-31 02:30:00.000001+02",
    "interval": "-1 year +2 days -00:00:00.000001", "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "json": '{"b": 1.0, "a":1, "a":2}', "jsonb": '{"n": 18446744073709551617}', "xml": "<a>b</a>text",
    "point": "(0.1,1e-300)", "box[]": "{(1,1),(0,0);(3,3),(2,2)}", "inet": "::1/64", "macaddr": "08:00:2b:01:02:03",
    "bit(3)": "101", "bit varying": "1", "tsvector": "a:1 b:2A", "int4range": "empty", "pg_lsn": "16/B374D848",
    "tstzmultirange": "{[2020-01-01,)}", "integer[]": "[0:1][5:5]={{1},{NULL}}", "text[]": '{"NULL",NULL,""}',
}
OWN_TYPES = """CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a int, b text);
               CREATE DOMAIN price AS numeric(5,2) CHECK (VALUE > 0);"""
OWN_VALUES = {"mood": "ok", "mood[]": "{sad,ok}", "pair": '(1,"x,y")', "price": "1.50", "regclass": "pg_class"}


def create_one_of_each(source, values):
    columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(values))
    source.run(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t (id) VALUES (2)")
    source.run(f"INSERT INTO t VALUES (1{', %s' * len(values)})", *values.values())


def make_output_lossy(database):
    for setting in "extra_float_digits = -5", "DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kathmandu'":
        database.run(f"ALTER DATABASE {database.name} SET {setting}")


def plan_of(job, run):
    job.site.arm("publish")
    run = run()
    slot = job.site.await_hit("publish")
    plan = job.site.database.value("SELECT plan FROM tidemark.run WHERE id = %s", run)
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    return plan


def test_built_in_types_arrive_unchanged_by_binary_copy(job):
    create_one_of_each(job.source, BUILT_IN)
    assert plan_of(job, lambda: job.start(table="t"))["context"]["binary"]
    job.assert_copied()
    assert job.target.types("copy") == job.source.types("t")
    assert job.counts() == {"read": 2, "unchanged": 2}


def test_types_that_both_sides_define_are_kept_by_text_copy(job):
    job.source.run(OWN_TYPES)
    job.target.run("CREATE TYPE other AS ENUM (); " + OWN_TYPES)
    make_output_lossy(job.source)
    create_one_of_each(job.source, {**BUILT_IN, **OWN_VALUES})
    assert not plan_of(job, lambda: job.start(table="t", watermark="id"))["context"]["binary"]
    job.assert_copied()
    assert list(job.target.types("copy").values())[-5:] == ["mood", "mood[]", "pair", "price", "text"]
    assert job.checkpoint()["watermark"] == {"id": 2}


def test_types_that_the_target_lacks_are_made_or_arrive_as_text(job):
    job.source.run(OWN_TYPES)
    create_one_of_each(job.source, OWN_VALUES)
    job.sync(table="t")
    job.assert_copied()
    assert list(job.target.types("copy").values())[1:] == ["mood", "mood[]", "text", "price", "text"]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("definition, values", [
    ("(id bigint PRIMARY KEY)", "n::bigint * n * n"),
    ("(id uuid PRIMARY KEY)", "gen_random_uuid()"),
    ("(id text PRIMARY KEY)", "md5(n::text)"),
    ("(a int, b text, PRIMARY KEY (a, b))", "n % 3, n"),
    ("(a int)", "nullif(n % 3, 0)"),
    ("(id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (700);"
     "CREATE TABLE high PARTITION OF t DEFAULT", "n"),
], ids=["gaps", "uuid", "text", "composite", "no key", "partitioned"])
def test_a_table_splits_evenly(job, definition, values):
    job.source.run(f"CREATE TABLE t {definition}; INSERT INTO t SELECT {values} FROM generate_series(1, 5000) n")
    run = job.sync(table="t", batch_rows=1000)
    job.assert_copied()
    sizes = [rows for rows, in job.results(run["run"])]
    assert len(sizes) == 5 and all(abs(rows - 1000) <= 1 for rows in sizes)


def test_a_large_bloated_table_splits_by_a_sample(job):
    job.source.run("CREATE TABLE t AS SELECT n, repeat('x', 300) AS pad FROM generate_series(1, 120000) n;"
                   "DELETE FROM t WHERE n < 60000 AND n % 10 > 0")
    run = job.sync(table="t", batch_rows=20000)
    sizes = [rows for rows, in job.results(run["run"])]
    assert sum(sizes) == 66000 == job.target.value("SELECT count(DISTINCT n) FROM copy")
    assert len(sizes) >= 3 and max(sizes) < 30000


def test_a_view_splits_by_its_key_with_the_nulls_in_a_batch_of_their_own(job):
    job.source.run("CREATE TABLE stored AS SELECT n % 7 AS a, 'it''s \\' || n AS b FROM generate_series(1, 100) n "
                   "UNION ALL VALUES (NULL::int, 'x'), (3, NULL), (NULL, NULL); CREATE VIEW t AS TABLE stored")
    run = job.sync(table="t", key=["a", "b"], batch_rows=25, into={"mode": "append"})
    job.assert_copied()
    assert job.results(run["run"]) == [(25,), (25,), (25,), (25,), (3,)]


@pytest.mark.parametrize("rows", ["VALUES (1), (5), (5), (5), (9)", "SELECT 1 WHERE false"])
def test_ranges_that_meet_at_a_repeated_value_do_not_overlap(job, rows):
    job.source.run(f"CREATE TABLE stored (n) AS {rows}; CREATE VIEW t AS TABLE stored")
    job.sync(table="t", key="n", batch_rows=1, into={"mode": "append"})
    job.assert_copied()


def test_a_query_runs_as_it_was_typed_and_cannot_write(job):
    job.source.run("CREATE TABLE t AS SELECT 1 AS n; CREATE SEQUENCE s")
    job.sync(query="SELECT n, '{{x}} 100%' AS \"odd \"\"name\" FROM t -- why\n;\n")
    assert job.target.run('SELECT n, "odd ""name" FROM copy') == [(1, "{{x}} 100%")]
    assert "read-only transaction" in job.fails(query="SELECT nextval('s') AS n")
    assert "has two columns named \"n\"" in job.fails(query="SELECT n, n FROM t", status=2)
    assert "query cannot be read: column \"m\" does not exist" in job.fails(query="SELECT m FROM t", status=2)


def test_names_stay_names(job):
    job.source.run('CREATE SCHEMA "A.b"; CREATE TABLE "A.b"."Or""ders; --" ("Select" int PRIMARY KEY, "s" text, t int);'
                   'INSERT INTO "A.b"."Or""ders; --" VALUES (1, \'x\', 2)')
    settings = {"table": '"A.b".Or"ders; --', "watermark": "Select", "into": {"table": "New Schema.it's"}}
    job.sync(**settings)
    assert job.counts("--full") == {"read": 1, "unchanged": 1}
    assert job.target.run('TABLE "New Schema"."it\'s"') == [(1, "x", 2)]


def test_an_excluded_column_is_never_read(job, server):
    server.admin("CREATE TABLE t (id int PRIMARY KEY, card text, n int); INSERT INTO t VALUES (1, '4111', 5);"
                 "GRANT SELECT (id, n) ON t TO app", job.source.name)
    job.sync(table="t", exclude="card", watermark="n")
    assert job.target.run("TABLE copy") == [(1, 5)]
    assert job.fails(exclude="cart", status=2).endswith(
        '.exclude names "cart", which is not among the columns that are read. Did you mean "card"?')
    assert "permission denied for table t" in job.fails(exclude=None)


def test_a_missing_table_is_a_mistake_in_the_file(job):
    job.source.run("CREATE TABLE orders ()")
    message = job.fails(table="ordrs", status=2)
    assert "tidemark.yaml:" in message
    assert message.endswith('.table names "ordrs", which db does not have. Did you mean "orders"?')


def test_rows_hidden_by_row_security_are_an_error(job):
    job.source.run("CREATE TABLE t AS SELECT 1 AS n; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    assert "row-level security" in job.fails(table="t", status=2)


def test_a_table_cannot_be_its_own_target(job):
    job.source.run("CREATE TABLE copy AS SELECT 1 AS n")
    assert "must name a table other than the source" in job.fails(table="copy", target="db", status=2)


def pause_after_first_batch(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 300), 0")
    job.site.arm("read.done")
    run = job.start(table="t", batch_rows=100, concurrency=1)
    return run, job.site.await_hit("read.done")


def test_all_batches_see_one_snapshot(job):
    run, slot = pause_after_first_batch(job)
    before = job.source.contents("t")
    job.source.run("UPDATE t SET n = 1; DELETE FROM t WHERE id > 250")
    job.source.run("VACUUM t")
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    assert job.target.contents("copy") == before


def test_a_truncate_in_mid_run_is_let_through_and_the_run_plans_again(job):
    run, slot = pause_after_first_batch(job)
    changer = job.source.begin()
    thread = threading.Thread(target=changer.run, args=("TRUNCATE t; INSERT INTO t VALUES (7, 7); COMMIT",))
    thread.start()
    wait_for(lambda: job.source.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    thread.join()
    assert job.target.run("TABLE copy") == [(7, 7)]


def test_a_column_that_changes_type_after_planning_is_not_misread(job):
    job.source.run("CREATE TABLE t AS SELECT 1 AS n")
    job.site.arm("read")
    run = job.start(table="t")
    slot = job.site.await_hit("read")
    job.source.run("ALTER TABLE t ALTER n TYPE real")
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    assert job.target.run("SELECT n, pg_typeof(n)::text FROM copy") == [(1.0, "real")]


def test_a_standby_is_read_in_one_session_and_misses_no_late_commit(job):
    with Server() as primary:
        source = primary.create_database()
        source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(100, 1000)")
        with Server(primary=primary) as standby:
            replica = Database(standby.url(source.name))
            job.connections["db"]["url"] = replica.url
            late = source.begin("INSERT INTO t VALUES (1)")
            source.run("INSERT INTO t VALUES (2000)")
            wait_for(lambda: replica.value("SELECT max(id) FROM t") == 2000)
            assert job.sync(table="t", watermark="id", batch_rows=100)["batches"] == 1
            late.run("COMMIT")
            wait_for(lambda: replica.value("SELECT min(id) FROM t") == 1)
            assert job.counts()["written"] == 1
            assert job.target.contents("copy") == source.contents("t")


@pytest.mark.parametrize("query", ["SELECT md5(id::text || now()) AS key, id FROM t",
                                   "SELECT row_number() OVER (ORDER BY random()) AS key, id FROM t",
                                   "SELECT id AS key, id FROM t ORDER BY random() LIMIT 1000"])
def test_a_query_whose_batches_could_disagree_is_not_split(job, query):
    job.source.run("CREATE TABLE t AS SELECT generate_series(1, 1000) AS id")
    assert job.sync(query=query, key="key", batch_rows=100)["batches"] == 1
    assert job.target.column("SELECT id FROM copy ORDER BY id") == list(range(1, 1001))


PARTITIONS = """CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE VIEW v AS TABLE t;
                CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (1000); CREATE TABLE high (LIKE t INCLUDING ALL);
                INSERT INTO low SELECT generate_series(0, 599); INSERT INTO high SELECT generate_series(1000, 1599);"""
ATTACH = "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (1000) TO (2000)"


@pytest.mark.parametrize("relation", ["t", "v"])
def test_a_partition_attached_in_mid_run_lands_whole_or_not_at_all(job, relation):
    job.source.run(PARTITIONS + "INSERT INTO high SELECT generate_series(-600, -1)")
    job.site.arm("read.done")
    run = job.start(table=relation, key="id", batch_rows=200, concurrency=1)
    slot = job.site.await_hit("read.done")
    job.source.run("ALTER TABLE t ATTACH PARTITION high DEFAULT")
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    assert job.target.contents("copy") in (job.source.contents("low"), job.source.contents("t"))


@pytest.mark.parametrize("before, change", [
    (PARTITIONS, "TRUNCATE low; INSERT INTO t VALUES (7)"),
    (PARTITIONS + ATTACH, "ALTER TABLE t DETACH PARTITION high; INSERT INTO t VALUES (700)"),
    ("CREATE TABLE t AS SELECT 1 AS n", "ALTER TABLE t ALTER n TYPE int USING n + 1"),
    ("CREATE TABLE t AS SELECT 1 AS n", "DROP TABLE t; CREATE TABLE t AS SELECT 2 AS n"),
    ("CREATE MATERIALIZED VIEW t AS SELECT random()", "REFRESH MATERIALIZED VIEW t"),
], ids=["truncate", "detach", "rewrite", "swap", "refresh"])
def test_a_change_between_a_lone_batchs_snapshot_and_its_lock_hides_no_row(job, before, change):
    job.source.run(before)
    job.site.arm("read")
    run = job.start(table="t")
    slot = job.site.await_hit("read")
    changer = job.source.begin(change)
    send(slot, signal.SIGCONT)
    wait_for(lambda: job.source.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    changer.run("COMMIT")
    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_copied()


def test_a_materialized_views_unique_index_is_its_key_while_it_holds_no_null(job):
    job.source.run("CREATE TABLE stored (id, n) AS VALUES (1, 1), (2, 2); CREATE MATERIALIZED VIEW t AS TABLE stored;"
                   "CREATE UNIQUE INDEX ON t (id)")
    assert plan_of(job, lambda: job.start(table="t"))["key"] == ["id"]

    job.site.arm("read")
    run = job.start(into={"table": "other"})
    slot = job.site.await_hit("read")
    job.source.run("INSERT INTO stored VALUES (NULL, 3), (NULL, 4); REFRESH MATERIALIZED VIEW t")
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    assert job.target.contents("other") == job.source.contents("t")


def test_visible_rows_follow_a_policy_that_changes_its_mind_without_a_write(job):
    job.source.run("""CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 9);
                      CREATE TABLE allowed (id) AS VALUES (1), (2); CREATE POLICY p ON t USING (id IN (TABLE allowed));
                      ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    assert job.fails(table="t", watermark="xmin", status=2).endswith("set visible_rows: true")
    assert job.counts(visible_rows=True, into={"missing": "delete"}) == {"read": 2, "written": 2}
    for change in "UPDATE allowed SET id = 3 WHERE id = 2", "ALTER TABLE t DISABLE ROW LEVEL SECURITY":
        job.source.run(change)
        job.sync()
        job.assert_copied()
    assert job.counts() == {}


def test_a_partition_detached_concurrently_in_mid_run_lands_whole_or_not_at_all(job):
    job.source.run(PARTITIONS + ATTACH)
    before = job.source.contents("t")
    job.site.arm("read.done")
    run = job.start(table="t", batch_rows=200, concurrency=1)
    slot = job.site.await_hit("read.done")
    changer = Database(job.source.url)
    thread = threading.Thread(target=changer.run, args=("ALTER TABLE t DETACH PARTITION high CONCURRENTLY",))
    thread.start()
    wait_for(lambda: job.source.value("SELECT bool_or(inhdetachpending) FROM pg_inherits"))
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    thread.join()
    assert job.target.contents("copy") in (before, job.source.contents("t"))
