"""`watermark: log`: which tables are published, and that the application can go on changing all of them."""
import re

import pytest

from tests.harness.log import rows_read
from tests.harness.waiting import wait_for

FILL = "INSERT INTO t (id, n) SELECT k, k FROM generate_series(1, 9) k"
PLAIN = f"CREATE TABLE t (id int PRIMARY KEY, n int); {FILL}"
PARTITIONS = ("PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (1) TO (5); "
              "CREATE TABLE high PARTITION OF t DEFAULT")
PARTED = f"CREATE TABLE t (id int PRIMARY KEY, n int) {PARTITIONS}; {FILL}"
TWICE = "twice int GENERATED ALWAYS AS (n * 2)"
FULL = "ALTER TABLE t REPLICA IDENTITY FULL"

# What an application does. The log gives one row for it.
WORK = "UPDATE t SET n = n + 1 WHERE id = 1; DELETE FROM t WHERE id = (SELECT max(id) FROM t)"

UNFIT = {
    "no_key": ("CREATE TABLE t (id int, n int)", "no replica identity"),
    "unique_index": ("CREATE TABLE t (id int NOT NULL UNIQUE, n int)", "no replica identity"),
    "deferrable_key": ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, n int)", "no replica identity"),
    "nothing": ("CREATE TABLE t (id int PRIMARY KEY, n int); ALTER TABLE t REPLICA IDENTITY NOTHING",
                "no replica identity"),
    "dropped_index": ("CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL); CREATE UNIQUE INDEX by_n ON t (n); "
                      "ALTER TABLE t REPLICA IDENTITY USING INDEX by_n; DROP INDEX by_n", "no replica identity"),
    "full_root": (f"CREATE TABLE t (id int, n int) {PARTITIONS}; {FULL}", "partitions"),
    "bare_partition": (f"CREATE TABLE t (id int PRIMARY KEY, n int) {PARTITIONS}; "
                       "ALTER TABLE high REPLICA IDENTITY NOTHING", "partitions"),
    "unlogged": ("CREATE UNLOGGED TABLE t (id int PRIMARY KEY, n int)", "unlogged"),
    "unlogged_partition": (f"CREATE TABLE t (id int PRIMARY KEY, n int) {PARTITIONS}; ALTER TABLE high SET UNLOGGED",
                           "unlogged"),
    "inherited": ("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE SCHEMA apart; "
                  "CREATE TABLE apart.child () INHERITS (t); INSERT INTO apart.child VALUES (20, 0)", "inherit"),
    "generated_key": (f"CREATE TABLE t (id int, n int, {TWICE} STORED, PRIMARY KEY (id, twice))", "generated"),
}


def is_published(job):
    return "t" in job.published()


def find_remedy(text):
    """The SQL that a notice or an error ends with."""
    return re.search(r"run: (.*?)\.?$", text)[1].replace("(...)", "(id)")


def admin(job, log_server, sql):
    log_server.admin(sql, job.source.name)


def test_a_set_polls_each_table_that_publishing_would_harm(log_job):
    job = log_job
    job.source.run(PLAIN)
    for name, (table, _) in UNFIT.items():
        job.source.run(f"CREATE SCHEMA {name}; SET search_path = {name}; {table}; {FILL}; RESET search_path")
    job.sync(tables=["*.t"])
    assert job.source.column("SELECT schemaname FROM pg_publication_tables") == ["public"]

    for name in "public", *UNFIT:
        job.source.run(f"SET search_path = {name}; {WORK}; RESET search_path")
    assert set(rows_read(job.sync()).values()) == {1}
    job.assert_same("t", *(f"{name}.t" for name in UNFIT))


@pytest.mark.slow
@pytest.mark.parametrize("name", UNFIT)
def test_a_table_is_polled_until_the_notices_sql_is_run(log_job, name):
    job = log_job
    table, reason = UNFIT[name]
    job.follow(f"{table}; {FILL}")
    assert (job.published(), job.slots()) == ([], [])
    rows, notice = job.catch_up(WORK)
    assert rows == 1 and reason in notice

    if name not in ("inherited", "generated_key"):
        job.assert_reads_whole(find_remedy(notice), "from now on")
        job.assert_follows(WORK, 1)


@pytest.mark.slow
def test_a_generated_column_under_full_and_with_no_key(either_job, log_server):
    job = either_job
    job.follow(f"CREATE TABLE t (id int, n int, {TWICE} STORED); {FULL}; {FILL}")
    rows, notice = job.catch_up(WORK)
    is_logged = log_server.version >= 18
    assert (rows, is_published(job), "generated" in notice) == (1, is_logged, not is_logged)


@pytest.mark.slow
def test_a_virtual_column(either_job, log_server):
    if log_server.version < 18:
        pytest.skip("virtual columns came with PostgreSQL 18")
    job = either_job
    job.follow(f"CREATE TABLE t (id int PRIMARY KEY, n int, {TWICE} VIRTUAL); {FILL}")
    job.assert_follows(WORK, 1)

    assert "generated" in job.catch_up(FULL)[1]
    assert not is_published(job)
    assert job.catch_up(WORK)[0] == 1


@pytest.mark.slow
def test_exclude_puts_no_column_list_into_the_publication(log_job):
    job = log_job
    job.source.run(f"{PLAIN}; {FULL}; ALTER TABLE t ADD secret text DEFAULT 'x'")
    job.sync(table="t", exclude=["secret"])
    job.source.run(WORK)
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    job.assert_copied("(SELECT id, n FROM t)")


@pytest.mark.slow
@pytest.mark.parametrize("table, loss", [(PLAIN, "ALTER TABLE t DROP CONSTRAINT t_pkey"),
                                         (PARTED, "ALTER TABLE high REPLICA IDENTITY NOTHING")],
                         ids=["table", "partition"])
def test_a_table_that_loses_its_identity_leaves_in_the_next_run(either_job, table, loss):
    job = either_job
    job.follow(table)
    assert "is polled" in job.catch_up(f"{WORK}; {loss}")[1]
    assert not is_published(job)
    assert job.catch_up(WORK)[0] == 1


@pytest.mark.slow_after_first
@pytest.mark.parametrize("fault", ["target", "plan"])
def test_a_table_that_loses_its_identity_leaves_even_if_that_run_fails(either_job, server, fault):
    job = either_job
    job.follow(PLAIN)
    job.source.run("ALTER TABLE t DROP CONSTRAINT t_pkey")
    if fault == "target":
        server.admin(f"ALTER DATABASE {job.target.name} ALLOW_CONNECTIONS false")
        server.admin(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{job.target.name}'")
    else:
        job.source.run(f"ALTER PUBLICATION {job.slots()[0]} SET (publish = 'update, delete')")

    job.error()
    wait_for(lambda: not is_published(job))
    job.source.run(WORK)


@pytest.mark.slow
def test_a_table_that_was_out_of_the_publication_is_read_whole(either_job):
    job = either_job
    job.follow(PLAIN)
    alter = f"ALTER PUBLICATION {job.slots()[0]}"
    job.source.run(f"{alter} DROP TABLE t")
    job.source.run(WORK)
    job.assert_reads_whole(f"{alter} ADD TABLE t", "out of the publication")
    job.assert_follows(WORK, 1)


@pytest.mark.slow
def test_a_publication_that_left_out_deletes_for_a_time(either_job):
    job = either_job
    job.follow(PLAIN)
    job.source.run(f"ALTER PUBLICATION {job.slots()[0]} SET (publish = 'insert, update')")
    job.source.run(WORK)
    job.assert_reads_whole(find_remedy(job.error()), "publication has been altered", others_too=True)
    job.assert_follows(WORK, 1)


@pytest.mark.slow
def test_a_publication_that_is_younger_than_the_slot(either_job):
    job = either_job
    job.follow(PLAIN)
    job.source.run(f"DROP PUBLICATION {job.slots()[0]}")
    job.assert_reads_whole(WORK, "publication has been altered or replaced", others_too=True)
    job.assert_follows(WORK, 1)


@pytest.mark.slow
def test_a_role_that_owns_nothing_is_told_the_sql_for_the_owner(either_job, log_server):
    job = either_job
    job.source.run(PLAIN)
    admin(job, log_server, f"ALTER DATABASE {job.source.name} OWNER TO postgres; ALTER TABLE t OWNER TO postgres; "
                           "GRANT SELECT ON t TO app; GRANT CREATE ON SCHEMA public TO app")
    with pytest.raises(AssertionError, match="GRANT CREATE ON DATABASE" if job.is_set else "CREATE PUBLICATION"):
        job.follow("SELECT")
    if job.is_set:  # the role has made the set's second table, and so owned that one
        admin(job, log_server, "ALTER TABLE other OWNER TO postgres; GRANT SELECT, UPDATE ON other TO app")
        with pytest.raises(AssertionError, match="CREATE PUBLICATION"):
            job.sync()
    admin(job, log_server, find_remedy(job.error()))
    job.sync()

    admin(job, log_server, WORK)
    job.assert_follows(None, 1)


@pytest.mark.slow
def test_the_log_shows_no_row_that_the_role_may_not_select(log_job, log_server):
    job = log_job
    job.source.run(f"{PLAIN}; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; "
                   "CREATE POLICY low ON t USING (id < 5)")
    job.is_set = True
    admin(job, log_server, "CREATE PUBLICATION theirs FOR ALL TABLES")
    job.follow("SELECT", publication="theirs", visible_rows=True)
    admin(job, log_server, "UPDATE t SET n = 0")
    assert "may not read all" in job.catch_up()[1]


@pytest.mark.slow
@pytest.mark.parametrize("scope, version", [("ALL TABLES", 14), ("TABLES IN SCHEMA public", 15)], ids=["all", "schema"])
def test_an_owners_publication_that_names_no_table(either_job, log_server, scope, version):
    if log_server.version < version:
        pytest.skip(f"it came with PostgreSQL {version}")
    job = either_job
    admin(job, log_server, f"CREATE PUBLICATION theirs FOR {scope}")
    job.follow(f"{PLAIN}; CREATE SCHEMA apart; CREATE TABLE apart.u (id int PRIMARY KEY)", publication="theirs")
    job.assert_follows(f"{WORK}; INSERT INTO apart.u VALUES (1); TRUNCATE apart.u", 1)

    job.source.run("ALTER TABLE t SET UNLOGGED")
    job.source.run(WORK)
    job.assert_reads_whole("ALTER TABLE t SET LOGGED", "out of the publication")

    job.source.run("ALTER TABLE t SET SCHEMA apart")
    job.source.run("DELETE FROM apart.t WHERE id = 2")
    job.assert_reads_whole("ALTER TABLE apart.t SET SCHEMA public", "out of the publication")


@pytest.mark.slow
@pytest.mark.parametrize("table, listing, reason, version", [
    (PARTED, "TABLE t", "under their own names", 14),
    (PARTED, "ALL TABLES", "under their own names", 14),
    (PLAIN, "TABLE t WHERE (id > 5)", "row filter", 15),
    (PLAIN, "TABLE t (id)", "column list", 15),
], ids=["partitions", "partitions_of_all", "filter", "columns"])
def test_an_owners_publication_that_will_not_do_until_the_notices_sql_is_run(either_job, log_server, table, listing,
                                                                             reason, version):
    if log_server.version < version:
        pytest.skip(f"it came with PostgreSQL {version}")
    job = either_job
    job.source.run(table)
    admin(job, log_server, f"CREATE PUBLICATION theirs FOR {listing}")
    if job.is_set and listing != "ALL TABLES":
        job.source.run("CREATE TABLE third (id int PRIMARY KEY)")
        admin(job, log_server, "ALTER PUBLICATION theirs ADD TABLE third")
    run = job.follow("SELECT", publication="theirs")
    notice = next(notice for notice in run["notices"] if notice.startswith("public.t is polled"))
    assert reason in notice
    assert job.catch_up(WORK)[0] == 1

    admin(job, log_server, find_remedy(notice))
    assert "public.t is polled" not in job.catch_up()[1]
    rows, notices = job.catch_up(WORK)
    assert rows == 1 and "public.t is polled" not in notices


@pytest.mark.slow
def test_an_owners_publication_that_stops_the_applications_updates_is_pointed_out(log_job, log_server):
    job = log_job
    admin(job, log_server, "CREATE PUBLICATION theirs FOR ALL TABLES")
    notice, = job.follow(f"CREATE TABLE t (id int, n int); {FILL}", publication="theirs")["notices"]
    assert "already refuses" in notice
    job.assert_reads_whole(f"{FULL}; {WORK}", "from now on")
