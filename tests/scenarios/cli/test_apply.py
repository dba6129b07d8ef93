"""Storing, changing, renaming and removing settings."""
from tests.harness.waiting import wait_for

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10)"


def test_a_dry_run_names_the_settings_that_would_change_and_stores_nothing(own_job, site):
    own_job.sync(query="SELECT 1 AS id")
    own_job.connections["db"]["concurrency"] = 2
    del own_job.connections["api"]
    own_job.write(retries=3, priority=1)
    for _ in range(2):
        assert site.run("apply", "--dry-run", "--prune").stdout.splitlines() == [
            "connection db: changed concurrency", "connection warehouse: unchanged",
            f"collection {own_job.name}: changed retries, priority", "connection api: removed"]


def test_one_connection_is_applied_with_only_its_own_variables(own_job, site):
    own_job.connections["api"]["auth"] = {"bearer": "${env.API_TOKEN}"}
    own_job.connections["db"]["url"] = "${env.DB_URL}"
    own_job.write(source="api")
    site.run("apply", env={"API_TOKEN": "old-token", "DB_URL": own_job.source.url})
    assert site.run("apply", "--connection", "api", env={"API_TOKEN": "new-token"}).stdout == \
        "connection api: changed auth\n"
    assert "API_TOKEN is not set" in site.run("apply", "--connection", "api", status=2).stderr
    assert 'has no connection "nope"' in site.run("apply", "--connection", "nope", status=2).stderr
    site.run("run", own_job.name)
    assert own_job.api.requests[0].headers["Authorization"] == "Bearer new-token"


def test_pruning_keeps_the_table_and_drops_the_staging(own_job, site):
    own_job.source.run(TABLE)
    own_job.sync(query="TABLE t")
    own_job.source.run("DELETE FROM t")
    assert "would shrink" in own_job.fails()
    assert own_job.staging()
    site.write({"connections": {}})
    assert {change["change"] for change in site.json("apply", "--prune")} == {"removed"}
    assert not own_job.staging() and own_job.target.value("SELECT count(*) FROM copy") == 10
    assert site.json("status") == [] and site.database.value("SELECT count(*) FROM tidemark.sealed") == 0


def test_a_coordinator_sweeps_orphans_and_spares_what_a_retry_or_another_installation_needs(own_job, site):
    own_job.source.run(TABLE)
    own_job.others["broken"] = {"source": "db", "target": "warehouse", "query": "SELECT 1 / (id - 5) AS id FROM t"}
    own_job.sync(table="t")
    site.run("sync", "broken", status=1)
    landed = own_job.target.value("SELECT load FROM tidemark_load.receipt WHERE load IS NOT NULL")
    own_job.target.run("CREATE TABLE tidemark_load.stage_0123456789ab_1_1 ()")
    wanted = set(own_job.staging())
    own_job.target.run(f"CREATE TABLE tidemark_load.{landed} ()")
    coordinator, = site.start_coordinators()
    site.start_workers()
    coordinator.await_output("dropped 1 orphaned staging tables in warehouse")
    assert set(own_job.staging()) == wanted and len(wanted) == 2


def test_a_renamed_collection_keeps_its_checkpoint_history_and_table(job):
    job.source.run(TABLE)
    first, table = job.sync(table="t", watermark="id", into={"table": None})["run"], job.name
    for number in 11, 12:
        former, job.name = job.name, f"{job.name}_"
        job.source.run(f"INSERT INTO t VALUES ({number})")
        assert job.counts(renamed_from=former) == {"read": 1, "written": 1}
    assert job.counts(renamed_from=None) == {}
    assert job.target.contents(table) == job.source.contents("t")
    assert job.site.json("runs", job.name)[-1]["run"] == first
    wait_for(lambda: not job.staging())


def test_a_renamed_stateless_collection_still_owns_its_table(job):
    job.source.run(TABLE)
    job.sync(table="t")
    job.source.run("DELETE FROM t WHERE id = 1")
    former, job.name = job.name, f"{job.name}_new"
    assert job.counts(renamed_from=former)["deleted"] == 1
