"""A cluster rides out the loss, the restart and the crowding of any of its parts."""
import signal

import pytest

from tests.harness.job import Job
from tests.harness.postgres import PASSWORD, QUICK, Database, Server
from tests.harness.site import ROOT, Site, send
from tests.harness.waiting import wait_for
from tests.harness.windows import FOUR_WINDOWS, Gate

TABLE = "CREATE TABLE t AS SELECT generate_series(1, 60) AS id"


def holder(site):
    return site.database.value("SELECT holder FROM tidemark.lease")


def owner(site):
    return next(c for c in site.coordinators if f"-{c.pid}-" in holder(site))


@pytest.mark.slow_after_first
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "freeze"])
def test_a_waiting_command_follows_its_run_to_another_coordinator(own_job, site, fault):
    site.start_coordinators(2, lease="2s")
    site.start_workers()
    gate = Gate(own_job.api)
    own_job.write(**FOUR_WINDOWS, concurrency=1)
    sync = site.start("sync")
    gate.let_through(2)
    wait_for(lambda: len(own_job.api.requests) == 3)
    owner(site).send_signal(fault)
    wait_for(lambda: len(own_job.api.requests) == 4)
    gate.let_through()
    assert sync.wait(60) == 0
    assert own_job.results(1, "attempt") == [(1,), (1,), (2,), (1,)]
    assert site.json("status")[0]["state"] == "succeeded"


def test_a_coordinator_that_is_stopped_finishes_its_tasks_and_hands_over_with_the_snapshot(own_job, site):
    first, second = site.start_coordinators(2, lease="1h", drain="60s")
    site.start_workers()
    own_job.source.run(TABLE)
    site.arm("read.done")
    run = own_job.start(table="t", batch_rows=20, concurrency=1)
    slot = site.await_hit("read.done")
    first.terminate()
    first.await_output("draining")
    assert "lease on" in site.run("run", own_job.name, status=3).stderr
    send(slot, signal.SIGCONT)
    assert first.wait(60) == 0
    assert site.await_run(run)["state"] == "succeeded"
    assert own_job.results(run, "attempt") == [(1,)] * 3
    second.await_output("succeeded")


@pytest.mark.slow
def test_a_worker_that_is_stopped_finishes_its_tasks_and_takes_no_more(own_job, site):
    site.start_coordinators()
    old, = site.start_workers(drain="60s")
    gate = Gate(own_job.api)
    run = own_job.start(**FOUR_WINDOWS, concurrency=1)
    wait_for(lambda: own_job.api.requests)
    old.terminate()
    wait_for(lambda: [(w["state"], w["running"]) for w in site.json("workers")] == [("draining", 1)])
    gate.let_through()
    assert old.wait(60) == 0
    wait_for(lambda: not site.json("workers"))
    assert len(own_job.api.requests) == 1
    site.start_workers()
    assert site.await_run(run)["state"] == "succeeded"
    assert len(own_job.api.requests) == 4


@pytest.mark.slow
def test_restarts_that_cut_tasks_and_snapshots_short_spend_no_retry(own_job, site):
    site.start_coordinators()
    own_job.source.run(TABLE)
    run = own_job.start(table="t", batch_rows=20, concurrency=1, retries=0)
    for step in ["read.begun"] * 5 + ["publish.applied"]:
        site.arm(step)
        worker, = site.start_workers()
        site.await_hit(step)
        worker.terminate()
        worker.wait(60)
    site.start_workers()
    assert site.await_run(run)["state"] == "succeeded"
    own_job.assert_copied()


def test_a_coordinator_with_no_worker_passes_its_runs_to_one_that_has(own_job, site):
    alone, staffed = site.start_coordinators(2)
    site.start("worker", "--coordinator", staffed.worker_address)
    assert site.await_run(own_job.start(query="SELECT 1 AS id"))["state"] == "succeeded"
    staffed.await_output("succeeded")


def test_a_command_takes_over_the_run_that_it_attaches_to_if_nobody_else_will(own_job, site):
    coordinator, = site.start_coordinators(lease="3s")
    own_job.write(query="SELECT 1 AS id")
    site.run("apply")
    run, = site.json("run", own_job.name, "--id", "nightly")
    coordinator.kill()
    del site.env["TIDEMARK_URL"]
    for _ in range(2):
        ended, = site.json("run", own_job.name, "--id", "nightly")
        assert (ended["run"], ended["state"]) == (run["run"], "succeeded")


def test_every_process_rides_out_a_restart_of_postgresql(tmp_path, new_database, api):
    with Server() as server, Site(tmp_path, server.create_database()) as site:
        first, = site.start_coordinators()
        site.start_workers()
        job, gate = Job(site, new_database(), new_database(), api), Gate(api)
        job.write(**FOUR_WINDOWS, concurrency=1)
        sync = site.start("sync")
        gate.let_through(1)
        wait_for(lambda: len(api.requests) == 2)
        server.crash()
        first.await_output("cannot renew leases")
        late = site.start("coordinator", "--listen", "127.0.0.1:0", "--worker-listen", "127.0.0.1:0")
        late.await_output("waiting: connecting to Tidemark's database")
        status = site.start("status")
        server.start()
        gate.let_through()
        assert (sync.wait(60), status.wait(60)) == (0, 0)
        late.await_output("serves RPC")
        assert job.target.value("SELECT count(*) FROM copy") == 4


@pytest.mark.slow
def test_a_promotion_is_followed_through_a_url_with_several_hosts(tmp_path, new_database, api):
    with Server() as primary:
        database = primary.create_database()
        with Server(QUICK, primary) as standby, Site(tmp_path, database) as site:
            primary.admin("ALTER SYSTEM SET synchronous_standby_names = '*'")
            primary.admin("SELECT pg_reload_conf()")
            wait_for(lambda: primary.admin("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
            site.env["TIDEMARK_DATABASE_URL"] = \
                f"postgres://app:{PASSWORD}@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/{database.name}"
            coordinator, = site.start_coordinators()
            site.start_workers()
            job, gate = Job(site, new_database(), database, api), Gate(api)
            run = job.start(**FOUR_WINDOWS, target="local", concurrency=1, retries=5)
            gate.let_through(2)
            wait_for(lambda: len(api.requests) == 3)
            primary.crash()
            coordinator.await_output("cannot renew leases")
            standby.promote()
            gate.let_through()
            site.database = Database(standby.url(database.name))
            assert site.await_run(run)["state"] == "succeeded"
            assert site.database.value("SELECT count(*) FROM copy") == 4
            assert job.results(run, "attempt")[:2] == [(1,), (1,)]


@pytest.mark.parametrize("side, room", [("source", 1), ("source", 2), ("target", 1)])
def test_a_connection_limit_slows_a_run_and_does_not_fail_it(job, server, side, room):
    job.source.run(TABLE)
    crowded = getattr(job, side)
    server.admin(f"ALTER DATABASE {crowded.name} CONNECTION LIMIT 1")  # which the scenario's own session fills
    run = job.start(table="t", batch_rows=10, retries=0)
    job.site.coordinators[0].await_output(f"run {run}: waiting for room: .*too many connections")
    server.admin(f"ALTER DATABASE {crowded.name} CONNECTION LIMIT {1 + room}")
    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_copied()


def test_a_connection_limit_that_never_lifts_fails_the_run_at_its_timeout(job, server):
    server.admin(f"ALTER DATABASE {job.source.name} CONNECTION LIMIT 1")
    assert "too many connections" in job.fails(query="SELECT 1 AS id", timeout="3s")


def test_a_coordinator_stops_when_a_newer_release_migrates_the_schema(site):
    coordinator, = site.start_coordinators()
    site.database.run("INSERT INTO tidemark.migration VALUES ('0099_future.sql', '')")
    assert coordinator.wait(60) == 1
    newest = len(list((ROOT / "migrations").glob("*.sql")))
    assert f"has schema version 99, and Tidemark 0.1.0 has version {newest}." in coordinator.output()
