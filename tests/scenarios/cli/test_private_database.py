"""With nothing configured, commands bring their own PostgreSQL, and leave nothing behind."""
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile

import pytest

from tests.harness.site import PROGRAM, children, process_state
from tests.harness.waiting import wait_for

SLOW = {"source": "local", "query": "SELECT 1 AS id FROM pg_sleep(1000)"}


def sql(site, text, **options):
    done = site.run("sql", "-Atc", text, **options)
    return (done.stdout or done.stderr).strip()


def descendants(pid):
    return [pid] + [each for child in children(pid) for each in descendants(child)]


def start_slow_sync(site, collections):
    site.write({"collections": collections})
    site.arm("read")
    sync = site.start("sync", "slow")
    site.await_hit("read")
    return sync, descendants(sync.pid)


def test_init_and_sync_work_as_they_are_even_in_a_deep_folder(bare):
    home = bare.folder / ("deep " * 30) / "home"
    bare.env.update(TIDEMARK_HOME=str(home), PGHOSTADDR="127.0.0.1", PGPORT="1")
    bare.run("init")
    assert bare.run("sync").stderr.startswith(f"Created a private PostgreSQL in {home}")
    again = bare.run("run", "example")
    assert again.stderr == "" and "10 read, 0 written, 10 unchanged" in again.stdout
    assert sql(bare, "SELECT sum(square) FROM example") == "385"
    # That is as many locks as a set of 5,000 tables may hold.
    assert sql(bare, "SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 50000) n") == "50000"
    assert home.stat().st_mode & 0o777 == 0o700
    assert not (home / "database/postmaster.pid").exists()


@pytest.mark.slow
def test_it_works_for_an_ordinary_user():
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        program = shutil.copy(PROGRAM, folder)
        if user:
            shutil.chown(folder, user)
        for command in "init", "sync":
            done = subprocess.run([program, command], cwd=folder, user=user, capture_output=True, text=True, env={})
            assert done.returncode == 0, done.stderr
        assert "10 read, 10 written" in done.stdout


def test_users_sql_can_read_the_state_but_neither_change_it_nor_see_credentials(bare):
    bare.run("init")
    bare.run("sync")
    assert sql(bare, "SELECT state FROM tidemark.status") == "succeeded"
    assert sql(bare, "SELECT current_setting('is_superuser'), current_setting('listen_addresses'), count(*) "
                     "FROM tidemark.sealed") == "off||0"
    for attempt in ("DELETE FROM tidemark.run", "SELECT tidemark.checkpoint_set('example', NULL)",
                    "CREATE TABLE tidemark.t ()"):
        assert "permission denied" in sql(bare, attempt, status=1)
    for role in "postgres", "tidemark_coordinator":
        assert "password authentication failed" in bare.run("sql", "-U", role, "-c", "", status=2).stderr


@pytest.mark.slow
def test_two_commands_share_it_and_ctrl_c_leaves_no_process_and_no_lease(bare):
    sync, processes = start_slow_sync(bare, {"slow": SLOW, "quick": {"source": "local", "query": "SELECT 1 AS id"}})
    bare.run("sync", "quick")
    bare.run("sync", "slow", status=3)
    assert sql(bare, "SELECT collection FROM tidemark.lease WHERE holder IS NOT NULL") == "slow"

    os.killpg(sync.pid, signal.SIGINT)
    assert sync.wait() == 1 and "slow: run 1 cancelled" in sync.output()
    assert len(processes) > 5 and [pid for pid in processes if process_state(pid)] == []
    assert sql(bare, "SELECT count(holder) FROM tidemark.lease") == "0"


def test_a_command_that_is_killed_takes_its_cluster_along_and_the_next_one_carries_on(bare):
    sync, processes = start_slow_sync(bare, {"slow": SLOW})
    ours = [pid for pid in processes if pathlib.Path(f"/proc/{pid}/comm").read_text() == "tidemark\n"]
    sync.kill()
    wait_for(lambda: not any(map(process_state, ours)))
    assert sql(bare, "SELECT state, count(holder) FROM tidemark.run, tidemark.lease GROUP BY 1") == "cancelled|0"
    wait_for(lambda: not any(map(process_state, processes)))


def test_a_coordinator_and_a_worker_find_each_other_through_the_home(bare):
    bare.run("init")
    bare.start_coordinators()
    bare.start_workers()
    del bare.env["TIDEMARK_URL"]
    bare.run("apply")
    assert bare.run("run", "example").stdout == "1\n"
    bare.coordinators[0].await_output("example, run 1: succeeded")
