"""Runs that follow the log keep their staging tables, and continuous ones scan a copy only now and then."""
import signal

import pytest

from tests.harness.log import LogJob
from tests.harness.site import send
from tests.harness.waiting import wait_for

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT g, g FROM generate_series(1, {rows}) g"
CATALOG = " UNION ALL ".join(f"SELECT '{name}', ctid::text, xmin::text FROM {name}"
                             for name in ("pg_class", "pg_attribute", "pg_type", "pg_depend"))
REPAIRED = "The table has been changed by someone else, so all rows were read."


@pytest.fixture
def own_log_job(site, log_server, new_database, api):
    site.start_coordinators(lease="2s")
    site.start_workers()
    job = LogJob(site, log_server.create_database(), new_database(), api)
    yield job
    job.source.close()


def kept_tables(job):
    """The staging table, and then its list."""
    return job.target.column("SELECT oid::regclass::text FROM pg_class "
                             "WHERE relname ~ '^kept_[0-9a-f]{12}_' AND relkind = 'r' ORDER BY relname")


def begin_keeping(job, rows=20, **settings):
    job.source.run(TABLE.format(rows=rows))
    job.sync(table="t", **settings)
    job.source.run("UPDATE t SET n = -1 WHERE id = 1")
    job.sync()
    return kept_tables(job)


def test_small_runs_write_nothing_to_the_catalog_and_leave_no_row_behind(log_job):
    job = log_job
    tables = begin_keeping(job)
    catalog = job.target.run(CATALOG)
    job.source.run("UPDATE t SET n = 0 WHERE id < 4; DELETE FROM t WHERE id = 9; INSERT INTO t VALUES (21, 0)")

    # A dump has every table locked in this way.
    dump = job.target.begin(f"LOCK {', '.join(tables)} IN ACCESS SHARE MODE")
    assert job.counts() == {"read": 4, "written": 4, "deleted": 1}
    dump.close()
    job.assert_copied()
    assert job.target.run(CATALOG) == catalog
    assert job.target.column("SELECT tablename FROM pg_stats WHERE schemaname = 'tidemark_load'") == []
    assert [job.target.contents(table) for table in tables] == [[], []]

    # Many rows that must be looked for are analyzed, and their statistics go with the tables.
    job.source.run("INSERT INTO t SELECT generate_series(100, 2100); UPDATE t SET n = 1 WHERE id = 1")
    job.sync()
    job.assert_copied()
    assert kept_tables(job) == []


def test_kept_staging_follows_its_columns_stays_small_and_goes_with_its_collection(own_log_job):
    job = own_log_job
    staging, _ = begin_keeping(job)
    job.source.run("ALTER TABLE t ADD body text")
    job.sync()
    job.source.run("INSERT INTO t SELECT g, 0, repeat('x', 1000) FROM generate_series(100, 999) g")
    assert job.counts() == {"read": 900, "written": 900}
    job.assert_copied()
    assert job.target.value("SELECT pg_relation_size(%s)", staging) == 0

    job.target.run(f"ALTER TABLE {staging} DROP body")
    job.source.run("UPDATE t SET body = 'y' WHERE id = 1")
    job.sync()
    job.assert_copied()

    job.site.write({"connections": job.connections})
    job.site.run("apply", "--prune")
    wait_for(lambda: kept_tables(job) == [])


@pytest.mark.parametrize("late_copy", ["INSERT INTO {0} VALUES (5, 666, 1, 1, 1)", "INSERT INTO {1} VALUES (5)"])
def test_what_a_stale_worker_adds_to_kept_staging_never_lands(log_job, late_copy):
    job = log_job
    job.target.run(late_copy.format(*begin_keeping(job)))
    job.source.run("UPDATE t SET n = 0 WHERE id = 2; DELETE FROM t WHERE id = 3")
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    job.assert_copied()
    wait_for(lambda: kept_tables(job) == [])


def test_a_failed_run_keeps_its_rows_for_a_retry_and_no_longer(log_job):
    job = log_job
    staging, _ = begin_keeping(job)
    job.target.run("ALTER TABLE copy ADD CONSTRAINT small CHECK (n < 100)")
    job.source.run("UPDATE t SET n = 100 WHERE id = 2")
    assert "small" in job.fails()
    assert len(job.target.contents(staging)) == 1

    job.source.run("UPDATE t SET n = 99 WHERE id = 2")
    job.sync()
    job.assert_copied()
    assert job.target.contents(staging) == []


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["log.read", "read.begun", "publish.applied"])
def test_a_frozen_worker_neither_blocks_nor_spoils_kept_staging(own_log_job, site, moment):
    job = own_log_job
    begin_keeping(job, retries=3)
    job.source.run("UPDATE t SET n = 0 WHERE id = 2; DELETE FROM t WHERE id = 3")
    site.arm(moment)
    run = job.start()
    slot = site.await_hit(moment)
    frozen = site.owner_of(slot)
    frozen.signal_all(signal.SIGSTOP)
    site.start_workers()
    assert site.await_run(run)["state"] == "succeeded"

    job.source.run("UPDATE t SET n = 1 WHERE id = 2; INSERT INTO t VALUES (3, 3)")
    job.sync()
    send(slot, signal.SIGCONT)
    job.source.run("DELETE FROM t WHERE id = 4")
    assert job.counts() == {"deleted": 1}
    job.assert_copied()


def put_off_scans(job, seconds):
    job.target.run("UPDATE tidemark_load.writer SET scan_due_ms = (extract(epoch FROM now()) + %s) * 1000", seconds)


def follow(job, sql, table="copy"):
    """Changes the source, and waits until a continuous run has brought the copy up to date."""
    job.source.run(sql)
    wait_for(lambda: job.target.run(f"SELECT id, n FROM {table} ORDER BY id") == job.source.run("TABLE t ORDER BY id"))


def count_repairs(job):
    return job.site.database.value("SELECT count(*) FROM tidemark.run WHERE collection = %s "
                                   "AND to_jsonb(notices)::text LIKE %s", job.name, f"%{REPAIRED}%")


def test_continuous_runs_find_damage_in_the_rows_that_they_change_and_other_damage_when_a_scan_is_due(own_log_job):
    job = own_log_job
    begin_keeping(job)
    put_off_scans(job, 600)
    job.write(schedule="continuous")
    job.site.run("apply")

    job.target.run("UPDATE copy SET n = 666 WHERE id = 5")
    job.source.run("UPDATE t SET n = 0 WHERE id = 2")
    wait_for(lambda: job.target.value("SELECT n FROM copy WHERE id = 2") == 0)
    assert job.target.value("SELECT n FROM copy WHERE id = 5") == 666
    put_off_scans(job, 0)
    follow(job, "UPDATE t SET n = 0 WHERE id = 3")

    # Once the run has overwritten the row 21, the count is right, and every row has a known writer.
    put_off_scans(job, 600)
    job.target.run("UPDATE copy SET id = 21 WHERE id = 6")
    follow(job, "INSERT INTO t VALUES (21, 0)")

    put_off_scans(job, 600)
    job.target.run("DELETE FROM copy WHERE id = 7")
    job.sync()
    job.assert_copied()


@pytest.mark.parametrize("settings, target_sql", [
    ({}, "CREATE UNIQUE INDEX ON copy (n)"),
    pytest.param({"max_rejected": 5}, "", marks=pytest.mark.slow),
    pytest.param({"into": {"missing": "mark"}}, "", marks=pytest.mark.slow),
    pytest.param({"into": {"mode": "history"}}, "", marks=pytest.mark.slow),
])
def test_what_continuous_runs_have_written_is_no_damage(own_log_job, settings, target_sql):
    job = own_log_job
    begin_keeping(job, **settings)
    job.target.run(f"SELECT 1; {target_sql}")
    put_off_scans(job, 600)
    job.write(schedule="continuous")
    job.site.run("apply")

    live = ("(SELECT * FROM copy c WHERE jsonb_strip_nulls(to_jsonb(c)) ?| "
            "'{_tidemark_deleted_at,_tidemark_valid_to}' IS FALSE) live")
    follow(job, "UPDATE t SET n = 5 - n WHERE id IN (2, 3); DELETE FROM t WHERE id = 9", live)
    follow(job, "INSERT INTO t VALUES (9, 9), (21, 21); UPDATE t SET n = 50 WHERE id = 2", live)
    assert job.target.value("SELECT count(*) FROM tidemark_load.own_write") > 1

    assert job.sync(schedule=None)["notices"] == []
    assert count_repairs(job) == 0
