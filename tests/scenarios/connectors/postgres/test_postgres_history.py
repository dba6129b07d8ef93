"""A PostgreSQL source that is restored, crashes, restarts, or is run with restrictions still gives a right copy."""
import os
import signal
import subprocess

import pytest

from tests.harness.postgres import OWNER, QUICK, Database, Server
from tests.harness.site import send
from tests.harness.waiting import wait_for

TABLE = "CREATE TABLE t (id serial PRIMARY KEY, note text); CREATE VIEW v AS TABLE t"
RECOVERED = "The source has recovered from a crash or been restored, so all rows were read."
RESTARTED = "The source has restarted and may have been restored, so all rows were read."


class Machine:
    """A job's source, on a server that the test may stop, crash and restore."""

    def __init__(self, server, job):
        self.server, self.job = server, job
        job.source = server.create_database()
        job.connections["db"]["url"] = job.source.url

    def reconnect(self):
        self.job.source = Database(self.job.source.url)

    def start(self):
        self.server.start()
        self.reconnect()

    def copy_files(self, destination):
        subprocess.run(["cp", "-a", self.server.folder, destination], check=True)

    def insert_singly(self, note, count):
        for _ in range(count):
            self.job.source.run("INSERT INTO t (note) VALUES (%s)", note)


@pytest.fixture(scope="module")
def own_server():
    with Server({**QUICK, "wal_writer_delay": "10s"}) as server:
        yield server


@pytest.fixture
def machine(own_server, job):
    machine = Machine(own_server, job)
    database = job.source
    yield machine
    own_server.drop_database(database)


def test_clean_restarts_cost_no_complete_read(machine, job):
    job.source.run(TABLE)
    machine.insert_singly("old", 3)
    job.sync(table="t", watermark="xmin")
    for _ in range(2):
        machine.server.stop()
        machine.start()
        machine.insert_singly("new", 1)
        assert job.counts() == {"read": 1, "written": 1}
    job.assert_copied()


@pytest.mark.parametrize("is_clean, settings, notice", [
    (True, {"table": "t", "watermark": "xmin"}, RESTARTED),
    (False, {"table": "v", "key": "id", "watermark": "id"}, RECOVERED),
], ids=["cold copy", "volume snapshot"])
def test_files_that_are_put_back_lose_no_later_row(machine, job, tmp_path, is_clean, settings, notice):
    job.source.run(TABLE)
    if is_clean:
        machine.server.stop()
    else:
        machine.server.crash()
    machine.copy_files(tmp_path / "backup")
    machine.start()
    machine.insert_singly("before", 10)
    job.sync(**settings)
    job.sync()

    machine.server.restore_cold_copy(tmp_path / "backup")
    machine.reconnect()
    machine.insert_singly("after", 100)
    assert job.sync()["notices"] == [notice]
    job.assert_copied()


def test_a_backend_crash_that_loses_commits_which_were_read_is_noticed(machine, job):
    job.source.run(TABLE)
    machine.insert_singly("durable", 1)
    job.sync(table="t", watermark="xmin")
    job.source.run("SET synchronous_commit = off")
    job.source.run("UPDATE t SET note = 'lost'")
    job.sync()

    started = job.source.value("SELECT pg_postmaster_start_time()")
    os.kill(job.source.value("SELECT pg_backend_pid()"), signal.SIGKILL)
    wait_for(lambda: "reinitializing" in open(f"{machine.server.folder}/log").read() and machine.server.is_ready())
    machine.reconnect()
    assert job.source.value("SELECT pg_postmaster_start_time()") == started
    machine.insert_singly("after", 50)
    assert job.sync()["notices"] == [RECOVERED]
    job.assert_copied()


def test_a_crash_between_plan_and_read_that_empties_an_unlogged_table_is_noticed(machine, job):
    job.source.run("CREATE UNLOGGED TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    job.sync(table="t", watermark="xmin", into={"missing": "delete"})
    job.site.arm("read")
    run = job.start()
    slot = job.site.await_hit("read")
    machine.server.crash()
    machine.start()
    job.source.run("INSERT INTO t VALUES (3)")
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["notices"] == [RECOVERED]
    job.assert_copied()


def test_transaction_ids_that_wrap_around_hide_no_row_and_bring_no_old_one(job):
    with Server() as server:
        machine = Machine(server, job)
        job.source.run(TABLE)
        server.admin("VACUUM FREEZE", job.source.name)
        server.admin("VACUUM FREEZE")
        machine.server.stop()
        near_the_end = 2**32 - 60
        server.program("pg_resetwal", "-x", str(near_the_end), "-u", str(near_the_end - 1), server.folder)
        subprocess.run(["truncate", "-s", "256K", f"{server.folder}/pg_xact/0FFF"], user=OWNER, check=True)
        machine.start()

        machine.insert_singly("first", 5)
        job.sync(table="t", watermark="xmin")
        for _ in range(2):
            machine.insert_singly("later", 40)
            assert job.counts() == {"read": 40, "written": 40}
        assert job.source.value("SELECT max(xmin::text::bigint) - min(xmin::text::bigint) FROM t") > 2**31
        job.assert_copied()


@pytest.mark.parametrize("functions", [
    "pg_current_wal_lsn, pg_walfile_name, pg_control_system, pg_control_checkpoint", "pg_current_xact_id"])
def test_a_source_that_refuses_functions_is_read_incrementally(job, server, functions):
    server.admin(f"REVOKE EXECUTE ON FUNCTION {functions} FROM public", job.source.name)
    job.source.run(f"{TABLE}; INSERT INTO t DEFAULT VALUES")
    job.sync(table="t", watermark="xmin")
    job.source.run("INSERT INTO t DEFAULT VALUES")
    assert job.counts() == {"read": 1, "written": 1}


def test_a_source_that_hides_its_crashes_is_read_in_full(job, server):
    server.admin("REVOKE EXECUTE ON FUNCTION pg_stat_get_archiver FROM public", job.source.name)
    job.source.run(f"{TABLE}; INSERT INTO t DEFAULT VALUES")
    job.sync(table="t", watermark="xmin")
    run = job.sync()
    assert run["rows_read"] == 1 and "execute pg_stat_get_archiver()" in run["notices"][0]


def test_a_standbys_recovery_conflict_names_hot_standby_feedback(machine, job):
    job.source.run("CREATE TABLE t AS SELECT 1 AS n")
    with Server({**QUICK, "max_standby_streaming_delay": 0}, primary=machine.server) as standby:
        replica = Database(standby.url(job.source.name))
        job.connections["db"]["url"] = replica.url
        run = job.start(query="SELECT n, pg_sleep(60)::text FROM t")
        wait_for(lambda: replica.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        for statement in "DELETE FROM t", "VACUUM (TRUNCATE off) t", "CREATE TABLE flushed ()":
            job.source.run(statement)
        error = str(job.site.await_run(run)["error"])
    assert "conflict with recovery" in error and "Set hot_standby_feedback = on" in error
