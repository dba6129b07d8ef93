"""`schedule: continuous`."""
import contextlib
import itertools
import threading
import urllib.request

import pytest

from tests.harness.log import LogJob, LogServer
from tests.harness.site import SECRETS, Site, direct
from tests.harness.waiting import wait_for


@pytest.fixture
def job(own_job):
    own_job.site.start_coordinators()
    own_job.site.start_workers()
    return own_job


def await_rows(job, count):
    wait_for(lambda: job.target.has("copy") and len(job.target.contents("copy")) == count)


def status(job, column):
    return job.site.database.value(f"SELECT {column} FROM tidemark.status WHERE collection = %s", job.name)


def count_runs(job):
    return job.site.database.value("SELECT runs_succeeded + runs_failed FROM tidemark.tally WHERE collection = %s",
                                   job.name)


@contextlib.contextmanager
def busy(write):
    """Calls `write` with 0, 1, 2 and so on, fifty times a second, until the block ends."""
    done = threading.Event()

    def go_on():
        for n in itertools.takewhile(lambda _: not done.wait(0.02), itertools.count()):
            write(n)

    thread = threading.Thread(target=go_on)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_source_that_cannot_tell_of_news_is_refused(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY)")
    refusal = "is continuous, but this source cannot tell when it has something new"
    job.write(table="t", watermark="xmin", schedule="continuous")
    assert refusal in job.site.run("apply", status=2).stderr

    job.write(schedule=None)
    job.site.run("apply")
    assert refusal in job.site.run("schedule", job.name, "continuous", status=2).stderr


def test_a_folder_is_followed_and_comes_to_rest(job, inbox):
    job.write(schedule="continuous")
    job.site.run("apply")
    for n in range(2):
        (inbox / f"{n}.csv").write_text(f"id\n{n}\n")
        await_rows(job, n + 1)

    wait_for(lambda: status(job, "lag_seconds") == 0)
    request = urllib.request.Request(job.site.coordinators[0].url + "/metrics",
                                     headers={"Authorization": f"Bearer {SECRETS['TIDEMARK_TOKEN']}"})
    assert f'tidemark_lag_seconds{{collection="{job.name}"}}' in direct.open(request).read().decode()
    assert "succeeded:" not in job.site.logs() and "done in" not in job.site.logs()


def test_requests_get_their_turn_at_a_busy_collection(job, kafka):
    job.connections["bus"] = {"type": "kafka", "url": kafka.url}
    kafka.send({"n": -1})
    job.write(source="bus", topic="events", schedule="continuous")
    job.site.run("apply")

    with busy(lambda n: kafka.send({"n": n})):
        wait_for(lambda: count_runs(job) > 2)
        run = job.site.rpc("run.start", collection=job.name)["run"]
        assert job.site.await_run(run)["state"] == "succeeded"
        wait_for(lambda: status(job, "run_id") > run)

        job.site.run("pause", job.name)
        wait_for(lambda: status(job, "state") == "succeeded" and status(job, "lag_seconds") > 1)


@pytest.fixture
def one_server_job(tmp_path, api):
    """Its source, its target and Tidemark's own tables are on one server, so every write of ours moves the log."""
    with LogServer() as server, Site(tmp_path, server.create_database()) as site:
        site.start_coordinators()
        site.start_workers(slots=2)
        yield LogJob(site, server.create_database(), server.create_database(), api)


def test_the_log_is_followed_and_other_writes_start_no_run(one_server_job):
    job = one_server_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int)")
    job.write(table="t", schedule="continuous")
    job.site.run("apply")
    wait_for(lambda: status(job, "lag_seconds") == 0)

    with busy(lambda n: job.source.run("INSERT INTO other VALUES (%s)", n)):
        runs, complete_to = count_runs(job), status(job, "complete_to")
        wait_for(lambda: status(job, "complete_to") > complete_to)
        assert count_runs(job) == runs

    with busy(lambda n: job.source.run("INSERT INTO t VALUES (%s)", n)):
        wait_for(lambda: count_runs(job) > runs + 3)
        job.site.run("run", job.name, "--full", "--wait")

    await_rows(job, job.source.value("SELECT count(*) FROM t"))
    wait_for(lambda: status(job, "lag_seconds") == 0)
    job.assert_copied()
    assert job.site.database.value("SELECT runs_failed FROM tidemark.tally") == 0


@pytest.mark.slow
def test_the_other_tables_of_an_owners_publication_start_no_run(one_server_job):
    job = one_server_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int); "
                   "CREATE PUBLICATION both_tables FOR TABLE t, other")
    job.write(table="t", publication="both_tables", schedule="continuous")
    job.site.run("apply")

    with busy(lambda n: job.source.run("INSERT INTO other VALUES (%s)", n)):
        wait_for(lambda: "missed" in (job.checkpoint() or {}).get("log", {}) and status(job, "lag_seconds") == 0)
        runs, complete_to = count_runs(job), status(job, "complete_to")
        wait_for(lambda: status(job, "complete_to") > complete_to)
        assert count_runs(job) == runs

        job.source.run("INSERT INTO t VALUES (1)")
        wait_for(lambda: job.target.contents("copy"), timeout=20)


@pytest.mark.slow
def test_damage_is_repaired_although_the_source_writes_no_log(job, api):
    with LogServer({"autovacuum": "off", "bgwriter_delay": "10s"}) as server:
        job = LogJob(job.site, server.create_database(), job.target, api)
        job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
        job.write(table="t", schedule="continuous")
        job.site.run("apply")
        wait_for(lambda: status(job, "lag_seconds") == 0)

        def is_log_still():
            job.site.run("run", job.name, "--wait")
            return job.source.value("SELECT pg_current_wal_insert_lsn() = %s", job.checkpoint()["log"]["position"])

        wait_for(is_log_still)
        job.target.run("DELETE FROM copy WHERE id = 1; UPDATE tidemark_load.writer SET scan_due_ms = 0")
        job.site.database.run("UPDATE tidemark.run SET finished_at = finished_at - interval '5 min'")
        await_rows(job, 2)


@pytest.mark.slow
def test_a_collection_that_rewrites_all_rows_in_every_run_comes_to_rest(one_server_job):
    job = one_server_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    job.write(table="t", schedule="continuous",
              into={"key": ["code"], "projection": {"code": "concat('c', id)", "loaded_at": "now()"}})
    job.site.run("apply")
    await_rows(job, 1)

    job.source.run("INSERT INTO t VALUES (2)")
    await_rows(job, 2)
    wait_for(lambda: status(job, "lag_seconds") == 0)
    assert count_runs(job) < 6
