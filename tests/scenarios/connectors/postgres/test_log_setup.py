"""Setting up `watermark: log`, watching its replication slot, and leaving nothing at the source."""
import json
import urllib.request

import pytest

from tests.harness.api import reply
from tests.harness.log import LogJob, LogServer
from tests.harness.postgres import PASSWORD
from tests.harness.site import SECRETS
from tests.harness.waiting import wait_for

TABLE = "CREATE TABLE t (id int PRIMARY KEY, log int); INSERT INTO t SELECT g, g FROM generate_series(1, 9) g"


@pytest.fixture
def lone_job(site, log_server, new_database, api):
    """A job on a site of its own, where no coordinator is up."""
    source = log_server.create_database()
    source.run(TABLE)
    yield LogJob(site, source, new_database(), api)
    log_server.drop_database(source)


def leftovers(database):
    return database.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database() "
                           "UNION ALL SELECT pubname FROM pg_publication")


def write_log(database, megabytes):
    database.run("SELECT pg_logical_emit_message(true, 'test', repeat('x', %s * 1024 * 1024))", megabytes)


def await_look(job):
    """Makes the coordinator's next look due, and returns the collection's status after it."""
    began = job.site.database.value("UPDATE tidemark.replication_slot SET due_at = now(), revision = revision + 1 "
                                    "RETURNING now()")
    wait_for(lambda: job.site.database.value("SELECT log_checked_at > %s FROM tidemark.status WHERE collection = %s",
                                             began, job.name))
    return job.site.rpc("collection.get", collection=job.name)


def metrics(site):
    request = urllib.request.Request(f"{site.coordinators[0].url}/metrics",
                                     headers={"Authorization": f"Bearer {SECRETS['TIDEMARK_TOKEN']}"})
    with urllib.request.urlopen(request) as answer:
        return dict(line.rsplit(" ", 1) for line in answer.read().decode().splitlines() if line[0] != "#")


def listen(job):
    """Makes the job's API its webhook, and returns the list that gets the alerts."""
    alerts = []
    job.api.serve(lambda request: alerts.append(json.loads(request.body)) or reply({}))
    job.settings["webhook"] = job.api.url
    return alerts


def test_a_paused_collection_shows_the_log_that_it_holds_and_alerts(log_job):
    job = log_job
    job.source.run(TABLE)
    alerts = listen(job)
    job.sync(table="t", log_alert_bytes=2 * 2**20)
    job.site.run("pause", job.name)
    write_log(job.source, 3)

    status = await_look(job)
    assert [status["replication_slot"]] == job.slots()
    assert status["log_held_bytes"] >= status["log_pending_bytes"] > 3 * 2**20
    assert int(metrics(job.site)[f'tidemark_log_held_bytes{{collection="{job.name}"}}']) > 3 * 2**20
    shown = job.site.run("status", job.name, "--check", status=1)
    assert "LOG HELD" in shown.stdout and " MB " in shown.stdout and "raise log_alert_bytes" in shown.stderr
    wait_for(lambda: alerts)
    assert alerts[0]["event"] == "slot_large" and status["replication_slot"] in alerts[0]["text"]

    job.source.run("SELECT pg_drop_replication_slot(%s)", status["replication_slot"])
    assert "has been lost" in await_look(job)["log_warning"]
    job.sync(log_alert_bytes=None)
    wait_for(lambda: len(alerts) == 3)
    assert [alert["event"] for alert in alerts] == ["slot_large", "slot_lost", "recovered"]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("copy, by_override", [("copy", False), ("t", False), ("t", True)])
def test_a_collection_moves_between_xmin_and_the_log_and_keeps_its_table(log_job, copy, by_override):
    job = log_job
    job.source.run(TABLE)
    tables = {"table": "t"} if copy == "copy" else {"tables": ["t"]}
    job.sync(watermark="xmin", **tables)
    table_id = job.target.value("SELECT %s::regclass::oid", copy)

    for step, watermark in enumerate(["log", "log", "xmin", "xmin", "log", "log"], 1):
        job.source.run("DELETE FROM t WHERE id = %s; UPDATE t SET log = -%s WHERE id = 9", step, step)
        run = job.sync(overrides={"t": {"watermark": watermark}}) if by_override else job.sync(watermark=watermark)
        has_moved = step % 2 == 1
        assert (run["rows_read"], run["rows_written"], run["rows_deleted"]) == (9 - step if has_moved else 1, 1, 1)
        assert bool(run["notices"]) == has_moved
        assert job.target.contents(copy) == job.source.contents("t")
        assert len(leftovers(job.source)) == (2 if watermark == "log" else 0)
    assert job.target.value("SELECT %s::regclass::oid", copy) == table_id


def test_check_lists_every_lack_and_a_first_run_leaves_nothing(log_job, log_server):
    job = log_job
    role = f"reader_{job.name}"
    log_server.admin(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    job.source.run(f"{TABLE}; CREATE TABLE bare (n int); GRANT SELECT ON t, bare TO {role}")
    job.connections["db"]["url"] = log_server.url(job.source.name, role)
    job.write(tables=["*"])

    result, = job.site.json("check", job.name, status=1)
    assert "public.bare is polled, because it has no replica identity" in result["detail"]
    for_role, for_owner = (lack.split("run: ")[1] for lack in result["lacks"])
    assert for_role == f"ALTER ROLE {role} REPLICATION;"
    assert for_role in job.fails(status=2) and not leftovers(job.source)

    log_server.admin(for_role)
    job.source.run(for_owner)
    assert job.site.run("check", job.name).stdout.startswith(f"{job.name}: ok")
    job.site.run("preview", job.name)
    assert not job.slots()
    job.sync()
    assert f"Replication slot: {job.slots()[0]} (not made yet)" in result["detail"]
    assert job.published() == ["t"]


def test_apply_says_where_the_log_cannot_be_followed(log_job):
    job = log_job
    job.source.run(TABLE)
    job.write(tables=["t"], land="each")
    assert "cannot be each with watermark: log" in job.site.run("apply", status=2).stderr

    job.write(tables=None, land=None, query="TABLE t")
    assert "watermark: log names a column called log here" in job.site.run("apply").stderr
    job.write(query=None, source="api", request={"path": "/"})
    assert "watermark: log names a column called log here" in job.site.run("apply").stderr


def test_a_watermark_column_called_log_gets_no_slot_by_surprise(log_job):
    job = log_job
    job.source.run(TABLE)
    job.sync(table="t", scan="xmin")
    assert "To keep the column, add the setting scan: xmin" in job.fails(scan=None, status=2)
    assert job.counts(scan="xmin") == {} and not leftovers(job.source)

    job.sync("--reload", job.name, scan=None)
    assert len(job.slots()) == 1


@pytest.mark.slow
def test_nothing_but_a_run_makes_a_slot(lone_job, log_server):
    job = lone_job
    job.site.run("init", "--from", job.source.url)
    written = (job.site.folder / "tidemark.yaml").read_text()
    assert "`watermark: log`" in written and 'watermark: "xmin"' in written

    job.write(table="t", exclude=["id"])
    assert "a column of its replica identity is excluded" in job.site.run("check", "db").stdout
    job.write(exclude=None)
    job.site.run("preview", job.name)
    assert len(job.rows()) == 9
    assert not leftovers(job.source)


@pytest.mark.slow
def test_sync_tells_of_its_slot_which_outlasts_renaming_and_goes_with_the_collection(lone_job):
    job = lone_job
    job.write(table="t")
    told = job.site.run("sync").stderr
    slot, = job.slots()
    assert f"has made the replication slot {slot}" in told and "tidemark apply --prune" in told
    assert "replication slot" not in job.site.run("sync").stderr

    write_log(job.source, 2)
    assert job.site.json("status")[0]["log_pending_bytes"] > 2 * 2**20

    job.settings["renamed_from"], job.name = job.name, "renamed"
    job.connections["db"]["url"] += "?connect_timeout=9"
    assert job.counts() == {} and job.slots() == [slot]
    job.connections["db"]["url"] = job.source.url.replace("127.0.0.1", "localhost")
    assert job.counts() == {} and job.slots() == [slot]
    assert f"Replication slot: {slot}\n" in job.site.run("check", job.name).stdout

    job.site.write({"collections": {}})
    job.site.run("apply", "--prune", "--dry-run")
    assert job.slots() == [slot]
    assert f"Dropped the replication slot {slot}" in job.site.run("apply", "--prune").stderr
    assert not leftovers(job.source)
    assert job.site.database.value("SELECT count(*) FROM tidemark.sealed") == 0


@pytest.mark.slow
def test_a_slot_whose_source_is_out_of_reach_is_not_forgotten(lone_job, log_server):
    job = lone_job
    alerts = listen(job)
    job.sync(table="t")
    slot, = job.slots()

    other = log_server.create_database()
    other.run(TABLE)
    log_server.admin(f"ALTER DATABASE {job.source.name} ALLOW_CONNECTIONS false")
    job.connections["db"]["url"] = other.url
    job.write()
    assert f"SELECT pg_drop_replication_slot('{slot}')" in job.site.run("apply").stderr
    assert [alert["event"] for alert in alerts] == ["slot_unreachable"]

    job.site.write({"collections": {}})
    job.site.run("apply", "--prune")
    assert "could not be dropped" in job.site.run("status", "--check", status=1).stderr

    log_server.admin(f"ALTER DATABASE {job.source.name} ALLOW_CONNECTIONS true")
    assert job.site.json("replication-slots") == []
    assert not leftovers(job.source)
    log_server.drop_database(other)


@pytest.mark.slow
def test_a_slot_whose_source_is_gone_can_be_forgotten(lone_job, log_server):
    job = lone_job
    job.sync(table="t")
    slot, = job.slots()
    job.site.run("replication-slots", "--forget", slot, status=2)

    log_server.admin(f"ALTER DATABASE {job.source.name} ALLOW_CONNECTIONS false")
    job.write(watermark="xmin")
    job.site.run("apply")
    job.site.run("replication-slots", "--forget", slot)
    assert job.site.json("replication-slots") == []


@pytest.mark.slow
def test_a_run_that_cannot_make_its_slot_leaves_no_publication(lone_job):
    job = lone_job
    writer = job.source.begin("SELECT pg_current_xact_id()")
    job.write(table="t", timeout="8s")
    job.site.run("sync", status=1)
    writer.close()
    assert not leftovers(job.source)


@pytest.mark.slow
def test_a_server_with_no_limit_or_a_near_one_is_warned_of(site, new_database, api):
    with LogServer({"max_slot_wal_keep_size": "-1"}) as server:
        job = LogJob(site, server.create_database(), new_database(), api)
        job.source.run(TABLE)
        job.write(table="t")
        assert "no max_slot_wal_keep_size" in site.run("check", job.name).stdout
        assert "no max_slot_wal_keep_size" in job.sync()["notices"][0]
        assert not job.sync()["notices"]

        server.admin("ALTER SYSTEM SET max_slot_wal_keep_size = '4MB'")
        server.admin("SELECT pg_reload_conf()")
        write_log(job.source, 3)
        assert "the server gives it up at 4096 kB" in site.run("status").stderr

        for _ in range(3):
            write_log(job.source, 1)
            server.admin("SELECT pg_switch_wal()")
        server.admin("CHECKPOINT")
        assert "has been lost" in site.run("status").stderr


@pytest.mark.slow
def test_check_tells_a_standby_and_a_managed_server_what_they_lack(site, new_database, api):
    settings = {"wal_level": "replica"}
    with LogServer(settings) as server:
        job = LogJob(site, server.create_database(), new_database(), api)
        job.source.run(TABLE)
        server.admin(f"CREATE ROLE rds_replication; ALTER ROLE app NOREPLICATION; "
                     f"ALTER DATABASE {job.source.name} OWNER TO postgres")
        site.run("init", "--from", job.source.url)
        assert "watermark: log" not in (site.folder / "tidemark.yaml").read_text()

        with LogServer({**settings, "max_replication_slots": 0}, primary=server) as standby:
            job.connections["db"]["url"] = standby.url(job.source.name)
            job.write(table="t")
            lacks = site.json("check", job.name, status=1)[0]["lacks"]
            cures = ["is a standby", "rds.logical_replication", "max_replication_slots = 1",
                     "GRANT rds_replication TO app;", f"GRANT CREATE ON DATABASE {job.source.name} TO app;"]
            assert len(lacks) == len(cures) and all(cure in lack for cure, lack in zip(cures, lacks)), lacks
            assert "is a standby" in job.fails(status=2)
