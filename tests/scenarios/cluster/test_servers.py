"""PostgreSQL as people run it: behind a pooler, with timeouts of its own, and on other platforms."""
import contextlib
import signal

import pytest

from tests.harness.pgbouncer import PgBouncer
from tests.harness.receiver import Receiver
from tests.harness.relay import Relay
from tests.harness.waiting import wait_for

TABLE = """CREATE TABLE t (id int PRIMARY KEY, ratio float8, at timestamptz, span interval);
           INSERT INTO t SELECT n, 1.0 / n, '2024-03-04 05:06Z', '-1 day 2 h' FROM generate_series(1, 600) n;
           ANALYZE t"""

# What other clients of a pooler may leave behind in its server sessions.
LEFTOVERS = """SET search_path = decoy, public; SET extra_float_digits = -5; SET IntervalStyle = sql_standard;
               SET default_transaction_isolation = serializable; SET default_transaction_read_only = on;
               SET synchronous_commit = off; PREPARE theirs AS SELECT"""
SESSION = """SELECT pg_backend_pid(), ARRAY(SELECT name FROM pg_prepared_statements),
                    (SELECT json_object_agg(name, setting) FROM pg_settings WHERE name !~ '^plpgsql')"""


def inspect_sessions(pooler, database, count):
    return {pid: state for (pid, *state), in pooler.in_sessions(database, count, SESSION)}


def route_through(pooler, job):
    job.connections["db"]["url"] = pooler.url(job.source)
    job.connections["warehouse"]["url"] = pooler.url(job.target)


@pytest.fixture
def pooler(server, job):
    """Stands in front of the job's source and target, with three server sessions for each."""
    with PgBouncer(server, pool_size=3) as pooler:
        route_through(pooler, job)
        yield pooler


def test_a_run_and_the_other_clients_of_a_pooler_do_not_affect_each_other(job, pooler):
    job.source.run(TABLE)
    pinned = "TimeZone", "DateStyle", "row_security", "synchronous_commit", "transaction_isolation"
    pins = ", ".join(f"current_setting('{name}')" for name in pinned)
    job.target.run(f"CREATE TABLE copy (id int, ratio float8, at timestamptz, span interval, "
                   f"pins text DEFAULT concat_ws(', ', {pins}))")
    untouched, = inspect_sessions(pooler, job.source, 1).values()
    for database in job.source, job.target:
        database.run("CREATE SCHEMA decoy; CREATE TABLE decoy.t (id int)")
        pooler.in_sessions(database, 3, LEFTOVERS)
    source_before = inspect_sessions(pooler, job.source, 3)
    target_before = inspect_sessions(pooler, job.target, 3)

    assert job.sync(table="t", watermark="xmin", batch_rows=200, concurrency=2)["batches"] > 1
    job.source.run("UPDATE t SET ratio = ratio / 7 WHERE id < 5")
    assert job.counts()["written"] == 4

    assert job.target.contents("(SELECT id, ratio, at, span FROM copy)") == job.source.contents("t")
    assert job.target.column("SELECT DISTINCT pins FROM copy") == ["UTC, ISO, YMD, off, on, read committed"]
    assert job.rows("--where", "id = 3", "--select", "span") == [{"span": "-1 days +02:00:00"}]
    assert inspect_sessions(pooler, job.target, 3) == target_before

    # A snapshot's holder leaves in the middle of its transaction, and the pooler then replaces that server session.
    for pid, state in inspect_sessions(pooler, job.source, 3).items():
        assert state == source_before.get(pid, untouched)


def test_a_write_back_leaves_no_setting_in_a_pooler(job, pooler):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    receiver = Receiver(job.api)
    before = inspect_sessions(pooler, job.target, 3)

    job.sync(table="t", target="api", staging="warehouse",
             into={"request": {"method": "PUT", "path": "/items/${row.id}"}})

    assert sorted(receiver.rows) == [1, 2]
    assert inspect_sessions(pooler, job.target, 3) == before


def test_a_frozen_publisher_is_ended_through_a_pooler_and_no_other_client_is(own_job, site, server):
    site.start_coordinators(lease="2s")
    site.start_workers(2)
    own_job.source.run(TABLE)
    with PgBouncer(server, pool_size=3) as pooler:
        route_through(pooler, own_job)
        site.arm("publish.applied")
        run = own_job.start(table="t", retries=3)
        frozen = site.owner_of(site.await_hit("publish.applied"))
        stale = own_job.target.value("SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'tidemark load %%' "
                                     "AND datname = current_database()")
        bystander = pooler.connect(own_job.target)
        bystander.run("BEGIN")
        frozen.signal_all(signal.SIGSTOP)

        wait_for(lambda: not own_job.target.value("SELECT count(*) FROM pg_stat_activity WHERE pid = %s", stale),
                 timeout=15)  # sooner than the publisher's own limit on idling
        assert site.await_run(run)["state"] == "succeeded"
        bystander.run("COMMIT")
    own_job.assert_copied()


def test_the_smallest_pool_does_not_deadlock_a_run(job, server):
    """The snapshot takes one of the two sessions, and each batch wants one to read and one to write."""
    job.source.run(TABLE)
    job.target = job.source
    with PgBouncer(server, pool_size=2) as pooler:
        route_through(pooler, job)
        job.sync(table="t", batch_rows=100)
    job.assert_copied()


def test_tidemarks_own_database_may_be_behind_a_pooler(own_job, site, server):
    own_job.source.run(TABLE)
    with PgBouncer(server, pool_size=1) as pooler:
        before = inspect_sessions(pooler, site.database, 1)
        site.env["TIDEMARK_DATABASE_URL"] = pooler.url(site.database)
        site.start_coordinators(2)
        site.start_workers()

        own_job.sync(table="t", batch_rows=200)

        own_job.assert_copied()
        assert inspect_sessions(pooler, site.database, 1) == before


def test_a_servers_limits_on_idling_do_not_cut_a_run(job, server):
    """The target's session idles while the source is slow, and a preview's idles inside a transaction."""
    for limit in "idle_session_timeout", "idle_in_transaction_session_timeout":
        server.admin(f"ALTER ROLE app IN DATABASE {job.target.name} SET {limit} = '400ms'")
    job.sync(query="SELECT 1 AS id FROM pg_sleep(0.8)")
    job.site.run("preview", job.name)
    assert job.target.contents("copy") == ["(1)"]


class WindowsRelay(Relay):
    """Spoils the value of client_connection_check_interval, so that the server refuses it with the SQLSTATE that it
    uses on Windows. It counts the refusals."""

    refusals = 0

    def copy(self, source, sink, is_reply):
        setting = b"client_connection_check_interval', "
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.refusals += is_reply and b"C22023\0" in data
                sink.sendall(data.replace(setting + b"'1s'", setting + b"'-1'"))
        self.cut(source, sink)


def test_a_server_that_cannot_check_for_lost_clients_still_gets_the_other_settings(job, server):
    server.admin(f"ALTER DATABASE {job.source.name} SET TimeZone = 'Asia/Tokyo'")
    with WindowsRelay(server.port) as relay:
        job.connections["db"]["url"] = job.source.url.replace(f":{server.port}/", f":{relay.port}/")
        job.sync(query="SELECT current_setting('TimeZone') AS zone")
    assert relay.refusals > 0
    assert job.target.contents("copy") == ["(UTC)"]
