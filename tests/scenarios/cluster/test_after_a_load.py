"""What follows a load: `wait_for`, `on_success`, and the one alert of an outage."""
import json

import pytest

from tests.harness.api import Api, reply
from tests.harness.waiting import wait_for


@pytest.fixture
def hook():
    with Api() as hook:
        hook.serve({})
        yield hook


@pytest.mark.slow
def test_a_collection_waits_for_two_and_then_starts_a_job_if_its_rows_changed(own_job, hook):
    job = own_job
    copy = {"source": "db", "target": "warehouse", "retries": 0}
    job.source.run("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n")
    job.others = {"a": {**copy, "table": "a"}, "b": {**copy, "table": "b"}}
    job.write(source="warehouse", query="SELECT a.n + b.n AS n FROM a, b", wait_for=["a", "b"], on_success={
        "url": hook.url + "/run", "headers": {"Authorization": "Token CANARY"}, "body": {"cause": "loaded"},
        "only_if_changed": True})

    for _ in range(2):
        assert [run["collection"] for run in job.site.json("sync")][2:] == [job.name]
    assert job.target.run("TABLE copy") == [(3,)]
    [request] = hook.requests
    assert (request.headers["Authorization"], json.loads(request.body)) == ("Token CANARY", {"cause": "loaded"})

    job.source.run("DROP TABLE b")
    job.site.run("sync", status=2)
    assert job.site.database.value("SELECT count(*) FROM tidemark.run WHERE collection = %s", job.name) == 2

    job.others["a"]["wait_for"] = [job.name]
    job.write()
    assert "leads round in a circle" in job.site.run("sync", status=2).stderr


def test_a_collection_waits_for_one_that_follows_the_other(own_job):
    job = own_job
    copy = {"source": "db", "target": "warehouse", "retries": 0}
    job.source.run("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n")
    job.others = {"a": {**copy, "table": "a", "then": ["b"]}, "b": {**copy, "table": "b"}}
    job.write(source="warehouse", query="SELECT a.n + b.n AS n FROM a, b", wait_for=["a", "b"])
    job.site.run("sync", "b")

    job.source.run("UPDATE b SET n = 10")
    assert [run["collection"] for run in job.site.json("sync", "a", job.name)] == ["a", "b", job.name]
    assert job.target.run("TABLE copy") == [(11,)]


def test_a_set_announces_the_rows_that_a_failed_run_or_a_tables_own_run_has_landed(job, hook):
    job.source.run("CREATE TABLE a (n int PRIMARY KEY); CREATE TABLE b (n int PRIMARY KEY); INSERT INTO b VALUES (1)")
    job.sync(tables=["public.*"], watermark="xmin", land="each", on_success={"url": hook.url, "only_if_changed": True})
    wait_for(lambda: len(hook.requests) == 1)

    job.target.run("ALTER TABLE b ADD CHECK (n = 1)")
    job.source.run("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
    job.site.run("sync", job.name, status=1)
    job.source.run("DELETE FROM b WHERE n = 2")
    assert job.sync()["rows_written"] == 0
    wait_for(lambda: len(hook.requests) == 2)

    job.source.run("INSERT INTO a VALUES (2)")
    job.site.run("run", f"{job.name}.a", "--wait")
    assert job.sync()["rows_written"] == 0
    wait_for(lambda: len(hook.requests) == 3)


def test_an_outage_sends_one_alert_and_one_recovery(own_job, hook):
    job = own_job
    settings = {"source": "api", "target": "warehouse", "retries": 0, "webhook": hook.url}
    job.others = {"a": settings, "b": settings}
    job.write(**settings)
    job.api.serve(reply(b"", 500))
    job.site.run("sync", status=1)
    job.api.serve([{"id": 1}])
    job.site.run("sync")

    bodies = [json.loads(request.body) for request in hook.requests]
    assert [(body["event"], body["connection"]) for body in bodies] == [("failed", "api"), ("recovered", "api")]
