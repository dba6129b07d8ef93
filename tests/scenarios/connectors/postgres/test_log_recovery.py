"""What keeps a copy that follows the log from going wrong in silence, and from standing still for ever."""
import contextlib
import re
import signal

import pytest

from tests.harness.log import LogJob
from tests.harness.site import send
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.slow

CASELESS = "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"


def naming(is_set):
    """The settings that copy the source's table t to a table t, by itself or in a set."""
    return {"tables": ["public.t"]} if is_set else {"table": "t", "into": {"table": "t"}}


@pytest.mark.parametrize("key_type, first, twin, settings", [
    ("numeric", "1.0", "1.00", {}),
    ("text COLLATE caseless", "a", "A", {}),
    ("text COLLATE caseless", "a", "A", {"into": {"condition": "n > 0"}})])
def test_two_keys_that_the_copy_takes_for_one_fail_the_run(log_job, key_type, first, twin, settings):
    job = log_job
    job.source.run("CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t VALUES (%s, 1)", first)
    job.target.run(f"{CASELESS}; CREATE TABLE copy (id {key_type} PRIMARY KEY, n int)")
    job.sync(table="t", **settings)

    job.source.run("INSERT INTO t VALUES (%s, 2); DELETE FROM t WHERE n = 2", twin)
    assert "two of the source's keys for one" in job.sync()["notices"][0]
    job.assert_copied()

    job.source.run("INSERT INTO t VALUES (%s, 2)", twin)
    assert re.search("two rows of the source|1 rows fewer than the source", job.fails(notices=1))


def test_a_key_of_another_type_needs_no_complete_read_while_no_two_are_taken_for_one(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (id text PRIMARY KEY, n int)")
    job.source.run("INSERT INTO t SELECT g, 0 FROM generate_series(1, 9) g")
    job.target.run("CREATE TABLE copy (id bigint PRIMARY KEY, n int)")
    job.sync(table="t")
    job.source.run("UPDATE t SET id = 20 WHERE id = '1'; DELETE FROM t WHERE id = '2'; INSERT INTO t VALUES (30), (31)")
    assert job.counts() == {"read": 3, "written": 3, "deleted": 2}
    job.assert_copied()


def test_a_key_that_the_source_does_not_enforce_needs_no_read_while_nothing_changes(log_job):
    job = log_job
    job.source.run("CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t REPLICA IDENTITY FULL")
    job.sync(table="t", key=["id"])
    assert job.counts() == {}

    job.source.run("INSERT INTO t VALUES (1)")
    assert "two rows of the source" in job.fails(notices=1)


@pytest.mark.parametrize("is_set, fault, cure", [
    (False, "UPDATE t SET n = 10 WHERE id = 1", "UPDATE t SET n = 1 WHERE id = 1"),
    (True, "DELETE FROM t", "INSERT INTO t SELECT g, 1 FROM generate_series(1, 200) g")])
def test_a_long_backlog_gets_past_a_moment_that_the_target_refuses(log_job, is_set, fault, cure):
    job = log_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, n int)")
    job.source.run("INSERT INTO t SELECT g, 0 FROM generate_series(1, 200) g")
    job.sync(**naming(is_set), log_bytes_per_run=100_000)
    job.target.run("ALTER TABLE t ADD CHECK (n < 10)")

    job.source.run(fault)
    job.source.run("CREATE TABLE other AS SELECT generate_series(1, 5000)")
    job.site.run("sync", job.name, status=1)

    job.source.run(cure)
    job.sync()
    job.assert_same("t")


def test_resetting_a_table_after_its_set_has_landed_unnoticed_doubles_no_row_of_another(site, log_server, new_database,
                                                                                        api):
    site.start_coordinators(lease="2s")
    site.start_workers()
    job = LogJob(site, log_server.create_database(), new_database(), api)
    job.source.run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (n int); ALTER TABLE b REPLICA IDENTITY FULL")
    job.sync(tables=["public.*"], retries=3)  # a task may be lost while the worker finds its coordinator again

    job.source.run("INSERT INTO b VALUES (1)")
    site.arm("committing")
    job.start()
    send(site.await_hit("committing"), signal.SIGKILL)

    # No coordinator is up to take the run over first.
    wait_for(lambda: site.database.value("SELECT bool_and(expires_at < now()) FROM tidemark.lease WHERE run_id > 0"))
    site.database.run("SELECT tidemark.table_set_set_checkpoint(%s, NULL)", f"{job.name}.a")

    site.restart_coordinator(0)
    job.sync()
    job.assert_same("a", "b")


def test_a_publication_that_is_dropped_after_a_sets_snapshot_is_made_again(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY)")
    job.sync(tables=["public.*"])
    job.source.run("INSERT INTO t VALUES (1)")

    job.site.arm("planned")
    job.site.run("run", job.name)
    coordinator = job.site.await_hit("planned")
    job.source.run(f"DROP PUBLICATION {job.slots()[0]}")
    send(coordinator, signal.SIGCONT)

    run = job.site.database.value("SELECT max(id) FROM tidemark.run WHERE collection = %s", job.name)
    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_same("t")


def test_a_repair_does_not_wait_for_an_open_writer_and_misses_none_of_its_rows(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1), (2)")
    job.sync(table="t", timeout="20s")
    job.target.run("DELETE FROM copy WHERE id = 1")

    with contextlib.closing(job.source.begin("INSERT INTO t VALUES (3)")) as late:
        job.source.run("INSERT INTO t VALUES (4)")
        assert job.sync()["rows_read"] == 3
        late.run("COMMIT")
    assert job.counts() == {"read": 1, "written": 1}
    job.assert_copied()
