"""What a run costs in the target grows in step with its rows, whatever the planner's statistics say.

The cost is the number of rows that the server's plans handle, which auto_explain logs for every statement."""
import json
import re

import pytest

from tests.harness.job import Job

SMALL, LARGE = 200, 800
PLAN = re.compile(r"plan:\n(\t\{\n.*?\n\t\})\n", re.S)


def rows_handled(node):
    rows = node["Actual Rows"] + sum(count for name, count in node.items() if name.startswith("Rows Removed"))
    return rows * node["Actual Loops"] + sum(map(rows_handled, node.get("Plans", [])))


class Meter:
    """Adds up the rows that each statement handles in one database."""

    def __init__(self, server, database):
        self.log = open(f"{server.folder}/log")
        self.log.seek(0, 2)
        settings = {"session_preload_libraries": "auto_explain", "auto_explain.log_min_duration": "0",
                    "auto_explain.log_analyze": "on", "auto_explain.log_timing": "off",
                    "auto_explain.log_format": "json"}
        for name, value in settings.items():
            server.admin(f"ALTER DATABASE {database.name} SET {name} = '{value}'")

    def finish(self):
        """Returns the total, and the text of the costliest statement."""
        with self.log:
            plans = [json.loads(text) for text in PLAN.findall(self.log.read())]
        costs = [(rows_handled(plan["Plan"]), plan["Query Text"][:2000]) for plan in plans]
        return sum(cost for cost, _ in costs), max(costs)[1]


@pytest.fixture
def assert_linear(server, cluster, new_database, api):
    """Runs scenario(job, size) at two sizes, each in a target of its own."""
    def measure(scenario, size):
        job = Job(cluster, new_database(), new_database(), api)
        meter = Meter(server, job.target)
        scenario(job, size)
        return meter.finish()

    def check(scenario):
        small, _ = measure(scenario, SMALL)
        large, costliest = measure(scenario, LARGE)
        assert small > SMALL
        assert large < 1.3 * small * LARGE / SMALL, costliest

    return check


def analyze_own_tables(job):
    for table in job.target.column("SELECT tablename FROM pg_tables WHERE schemaname = 'tidemark_load'"):
        job.target.run(f"ANALYZE tidemark_load.{table}")


def leave_no_statistics(job):
    pass


def analyze_while_empty(job):
    job.sync(source="db", query="SELECT 1 AS id", into={"table": "other"})
    analyze_own_tables(job)
    job.write(query=None, into=None)
    job.name += "b"


def analyze_while_another_collection_fills_them(job):
    analyze_while_empty(job)
    job.target.run("""
        WITH other AS (SELECT installation, 'other' AS collection, n
                       FROM tidemark_load.receipt, generate_series(1, 2000) n),
        outbox AS (INSERT INTO tidemark_load.outbox (installation, collection, id, copy, token, state, is_read)
                   SELECT installation, collection, sha256(int4send(n)), 1, gen_random_uuid(), 'sent', true FROM other),
        heard AS (INSERT INTO tidemark_load.heard SELECT installation, collection, 't', to_jsonb(n), '{}' FROM other),
        ledger AS (INSERT INTO tidemark_load.ledger SELECT installation, collection, 't', n, '{1}', 1 FROM other)
        INSERT INTO tidemark_load.position SELECT installation, collection, n, '{}' FROM other""")
    analyze_own_tables(job)


def write_back(job, size):
    job.source.run("CREATE TABLE t AS SELECT n AS id, 'a' AS name FROM generate_series(1, %s) n", size)
    job.api.serve(lambda request: {"results": [{} for _ in json.loads(request.body)]} if request.body else {})
    into = {"request": {"path": "/items"}, "remove": {"path": "/items/${row.id}"}, "missing": "delete",
            "batch_rows": 20, "delivery": "at_most_once"}
    assert job.counts(source="db", table="t", key="id", target="api", staging="warehouse", into=into)["written"] == size

    job.source.run("UPDATE t SET name = 'b'; DELETE FROM t WHERE id % 20 = 0")
    assert job.counts() == {"read": size * 0.95, "written": size * 0.95, "deleted": size * 0.05}


def two_way_sync(job, size):
    items = [{"id": n, "name": "a"} for n in range(size)]
    job.api.serve(lambda request: items if request.method == "GET" else {})
    push = f"{job.name}push"
    job.others[push] = {"source": "warehouse", "table": "copy", "target": "api", "staging": "warehouse", "into": {
        "request": {"path": "/items"}, "remove": {"path": "/items/${row.id}"}, "missing": "delete", "batch_rows": 20}}
    job.sync(source="api", request={"path": "/items"}, key="id", into={"missing": "delete"})
    assert job.site.json("sync", push)[0]["rows_written"] == 0

    job.target.run("UPDATE copy SET name = 'ours'; DELETE FROM copy WHERE id % 20 = 1")
    del items[::20]
    assert job.counts() == {"read": size * 0.95, "unchanged": size * 0.95, "deleted": size * 0.05}
    pushed = job.site.json("sync", push)[0]
    assert (pushed["rows_written"], pushed["rows_deleted"]) == (size * 0.9, size * 0.05)


def waves_of_files(job, size):
    folder = job.site.files / job.name
    folder.mkdir()
    job.connections["inbox"] = {"type": "files", "url": str(folder)}

    def land(numbers, first_id):
        for number in numbers:
            (folder / f"{number:05}.csv").write_text(f"id,name\n{first_id + number},x\n")
        return job.counts(source="inbox", files="*.csv", settle="0s", key="id")

    assert land(range(size), 0)["written"] == size
    assert land(range(size, 2 * size), 0)["written"] == size
    for number in range(size, 2 * size):
        (folder / f"{number:05}.csv").unlink()
    assert land(range(size), 100000) == {"read": size, "written": size, "deleted": size}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("scenario, statistics", [
    (write_back, analyze_while_empty), (write_back, analyze_while_another_collection_fills_them),
    (two_way_sync, analyze_while_another_collection_fills_them), (waves_of_files, leave_no_statistics)])
def test_four_times_the_rows_cost_four_times_as_much(assert_linear, scenario, statistics):
    def run(job, size):
        statistics(job)
        scenario(job, size)

    assert_linear(run)
