"""Schedules, and how runs share the cluster."""
import signal

import pytest

from tests.harness.site import process_state
from tests.harness.waiting import free_port, wait_for
from tests.harness.windows import FOUR_WINDOWS, Gate, one_row

ONE_ROW = {"query": "SELECT 1 AS id"}


def ticks(site):
    return site.database.column("SELECT extract(epoch FROM scheduled_for)::bigint FROM tidemark.run ORDER BY id")


def go_back(site, interval):
    site.database.run("UPDATE tidemark.schedule SET due_at = due_at - %s::interval", interval)


def test_each_tick_is_one_run_across_all_coordinators(own_job, site):
    site.start_coordinators(3)
    site.start_workers()
    own_job.write(**ONE_ROW, schedule="2s")
    site.run("apply")
    wait_for(lambda: len(ticks(site)) >= 3)
    site.run("pause", "job*")
    assert all(tick % 2 == 0 for tick in ticks(site)) and ticks(site) == sorted(set(ticks(site)))
    assert site.database.value("SELECT bool_and(created_at >= scheduled_for) FROM tidemark.run")


def test_ticks_that_were_missed_or_met_a_held_lease_become_one_run(own_job, site):
    site.start_coordinators(2)
    site.start_workers()
    gate = Gate(own_job.api)
    run = own_job.start(**FOUR_WINDOWS, schedule="@yearly")
    next_run = site.json("status")[0]["next_run_at"]
    go_back(site, "5 years")
    gate.let_through()
    wait_for(lambda: len(ticks(site)) == 2)
    site.await_run(run + 1)
    assert site.json("status")[0]["next_run_at"] == next_run and len(ticks(site)) == 2


def test_a_schedule_is_set_paused_resumed_and_removed_by_command(own_job, site):
    site.start_coordinators()
    site.start_workers()
    own_job.write(**ONE_ROW, watermark="id")
    site.run("apply")
    row, = site.json("schedule", own_job.name, "15 2 1 1 *", "--zone", "Europe/Berlin", "--full")
    assert row["next_run_at"].endswith("-01-01T01:15:00+00:00")
    own_job.write(retries=2)
    site.run("apply")
    site.run("pause", own_job.name)
    go_back(site, "1 year")
    assert " paused " in site.run("status").stdout
    by_hand = own_job.sync()["run"]
    site.run("resume", own_job.name)
    assert site.await_run(by_hand + 1)["full_read"]
    assert site.json("schedule", own_job.name, "off", "--full")[0]["next_run_at"] is None
    assert "as its minute" in site.run("schedule", own_job.name, "60 * * * *", status=2).stderr


def test_sync_keeps_no_schedule(own_job, site):
    own_job.sync(**ONE_ROW, schedule="1s")
    go_back(site, "1 hour")
    own_job.sync()
    assert ticks(site) == [None, None]


def test_up_runs_the_file_keeps_its_schedules_and_leaves_nothing_behind(bare):
    bare.write({"collections": {"often": {"source": "local", **ONE_ROW, "schedule": "1s"},
                                "once": {"source": "local", **ONE_ROW}}})
    up = bare.start("up", "--listen", f"127.0.0.1:{free_port()}")
    up.await_output("Tidemark is up at http://127.0.0.1")
    up.await_output("(often, run \\d+: succeeded(.|\n)*){2}")
    assert [run["state"] for run in bare.json("runs", "once")] == ["succeeded"]
    assert len(bare.json("workers")) == 2
    assert "already up" in bare.run("up", status=2).stderr
    family = up.family()
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 0
    assert not any(map(process_state, family))
    assert bare.run("sql", "-Atc", "SELECT count(holder) FROM tidemark.lease").stdout == "0\n"


ENDLESS = {**FOUR_WINDOWS, "window": {"start": "2000-01-01", "step": "1d"}, "concurrency": 8}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("scarce", ["slots", "connection"])
@pytest.mark.parametrize("coordinator", [0, 1], ids=["one coordinator", "two coordinators"])
def test_a_backfill_does_not_starve_a_small_collection(own_job, site, coordinator, scarce):
    site.start_coordinators(2)
    site.start_workers(slots=1 if scarce == "slots" else 4)
    own_job.connections["api"]["concurrency"] = 1 if scarce == "connection" else 8
    own_job.api.serve(lambda request: own_job.api.closing.wait(0.1) or one_row(request))
    own_job.others["small"] = {**FOUR_WINDOWS, "target": "warehouse"}
    backfill = own_job.start(**ENDLESS)
    wait_for(lambda: own_job.results(backfill))
    assert site.await_run(site.rpc("run.start", coordinator, collection="small")["run"])["state"] == "succeeded"
    assert site.rpc("run.get", run=backfill)["state"] == "running"


def test_a_higher_priority_goes_first(own_job, site):
    site.start_coordinators()
    own_job.api.serve(one_row)
    own_job.others["urgent"] = {**FOUR_WINDOWS, "priority": 1,
                                "request": {**FOUR_WINDOWS["request"], "path": "/urgent"}}
    runs = own_job.start(**FOUR_WINDOWS), site.rpc("run.start", collection="urgent")["run"]
    site.start_workers(slots=1)
    assert [site.await_run(run)["state"] for run in runs] == ["succeeded"] * 2
    assert [request.path for request in own_job.api.requests] == ["/urgent"] * 4 + ["/"] * 4
