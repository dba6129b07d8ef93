"""A table set that the release ran as a run for each table."""
import signal

import pytest

from tests.harness.site import send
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


@pytest.mark.parametrize("breakpoint", ["leased", "merged", "committing"])
def test_runs_of_tables_that_were_queued_or_in_doubt_land_once(app, breakpoint):
    site = app.site
    app.write(into={"mode": "append"})
    site.run("sync")
    app.source.run(INSERT)

    # The coordinator dies with a table's run queued, or about to publish, or having published.
    site.start_coordinators(lease="2s")
    site.start_workers()
    site.arm(breakpoint)
    site.start("run", f"{app.name}.a")
    send(site.await_hit(breakpoint), signal.SIGKILL)
    for process in site.processes:
        process.terminate()
        process.wait(60)
    del site.env["TIDEMARK_URL"]
    assert site.database.value("SELECT count(*) FROM tidemark.run WHERE finished_at IS NULL")
    wait_for(lambda: not site.database.run("""SELECT 1 FROM tidemark.lease WHERE expires_at > now()
                                              UNION ALL SELECT 1 FROM tidemark.coordinator WHERE expires_at > now()"""))
    upgrade(site)

    [run] = site.json("sync")
    assert run["rows_read"] == (1 if breakpoint == "committing" else 2)
    assert_copied(app)
    assert not site.database.run("SELECT id FROM tidemark.run WHERE finished_at IS NULL OR pending IS NOT NULL")
    site.run("status", "--check")
