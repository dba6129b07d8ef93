"""A table set that the release ran as a run for each table."""
import contextlib
import signal

import pytest

from tests.harness.waiting import wait_for
from tests.upgrade.release import upgrade

TABLES = """CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a SELECT g, 0 FROM generate_series(1, 100) g;
            CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a;"""
INSERT = "INSERT INTO a VALUES (101, 0); INSERT INTO b VALUES (101, 0)"


@pytest.fixture
def app(job):
    job.source.run(TABLES)
    job.write(tables=["public.*"], watermark="xmin")
    return job


def assert_copied(job):
    for table in "ab":
        assert job.target.contents(table) == job.source.contents(table), table


def test_a_set_reads_nothing_again_and_its_tables_keep_their_history(app):
    site, table = app.site, f"{app.name}.a"
    site.run("sync")
    [old_run] = site.json("runs", table)
    old_status = next(status for status in site.json("status") if status["collection"] == table)
    upgrade(site)

    [status] = site.json("status", table)
    assert old_status.items() <= status.items() and status["table_set"] == app.name
    site.run("verify", app.name)

    app.source.run(INSERT)
    [run] = site.json("sync")
    assert (run["rows_read"], run["tables_covered"]) == (2, 2)
    assert_copied(app)
    assert [(each["run"], each["rows_written"]) for each in site.json("runs", table) if not each["verification"]] == \
        [(run["run"], 1), (old_run["run"], 100)]
    assert [each["run_id"] for each in site.json("checkpoint", "history", table)] == [run["run"], old_run["run"]]
    assert site.json("status", table)[0]["complete_to"] > old_status["complete_to"]


def crash(site, blocked):
    """Kills the cluster, ends its sessions that wait in the database `blocked`, and lets its leases run out."""
    for process in site.processes:
        process.signal_all(signal.SIGKILL)
        process.wait(60)
    del site.env["TIDEMARK_URL"]
    wait_for(lambda: not blocked.run("""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                                        WHERE datname = current_database() AND wait_event_type = 'Lock'"""))
    site.database.run("UPDATE tidemark.lease SET expires_at = now() WHERE run_id IS NOT NULL")
    site.database.run("DELETE FROM tidemark.coordinator")


@pytest.mark.parametrize("stage", ["queued", "publishing", "landed"])
def test_the_run_of_a_table_that_was_queued_or_in_doubt_lands_once(app, stage):
    site = app.site
    app.write(into={"mode": "append"})
    site.run("sync")
    app.source.run(INSERT)
    site.start_coordinators()
    if stage != "queued":
        site.start_workers()

    # A lock keeps the run from writing its rows, or else from committing its checkpoint.
    blocked, table = (site.database, "tidemark.checkpoint") if stage == "landed" else (app.target, "a")
    with contextlib.closing(blocked.begin(f"LOCK {table} IN SHARE MODE")):
        site.rpc("run.start", collection=f"{app.name}.a")
        if stage != "queued":
            wait_for(lambda: site.database.run("SELECT id FROM tidemark.run WHERE pending IS NOT NULL"))
        if stage == "landed":
            wait_for(lambda: app.target.run("SELECT id FROM a WHERE id = 101"))
        crash(site, blocked)
    assert site.database.value("SELECT count(*) FROM tidemark.run WHERE finished_at IS NULL") == 1
    upgrade(site)

    [run] = site.json("sync")
    assert run["rows_read"] == (1 if stage == "landed" else 2)
    assert_copied(app)
    assert not site.database.run("SELECT id FROM tidemark.run WHERE finished_at IS NULL OR pending IS NOT NULL")
    site.run("status", "--check")
