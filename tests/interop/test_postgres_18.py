"""PostgreSQL 18 from conda-forge, as a source for Debian's older server and as its target."""
import subprocess

import pytest

from tests.harness.postgres import OWNER, Server
from tests.interop.servers import TOOLS
from tests.scenarios.connectors.postgres.test_postgres_source import BUILT_IN, create_one_of_each, plan_of


class Server18(Server):
    def program(self, name, *args, check=True):
        return subprocess.run([TOOLS / "postgresql/bin" / name, *args], user=OWNER, cwd="/", check=check,
                              stdout=subprocess.DEVNULL).returncode


@pytest.fixture(scope="module")
def newer():
    with Server18() as server:
        yield server


def move_source(job, server):
    job.source = server.create_database()
    job.connections["db"]["url"] = job.source.url


def move_target(job, server):
    job.target = server.create_database()
    job.connections["warehouse"]["url"] = job.target.url


@pytest.mark.parametrize("move", [move_source, move_target])
def test_built_in_types_cross_versions_in_binary(job, newer, move):
    move(job, newer)
    create_one_of_each(job.source, {kind: value for kind, value in BUILT_IN.items() if kind != "interval"})
    assert plan_of(job, lambda: job.start(table="t"))["context"]["binary"]
    job.assert_copied()


@pytest.mark.parametrize("kind, finite, infinite", [("interval", "1 day", "infinity"),
                                                    ("interval[]", "{1 day}", "{-infinity}")])
def test_an_infinite_interval_is_refused_by_an_older_target_and_else_kept(job, newer, kind, finite, infinite):
    move_source(job, newer)
    job.source.run(f"CREATE TABLE t (id int PRIMARY KEY, span {kind}); INSERT INTO t VALUES (1, '{finite}')")
    job.sync(table="t", watermark="xmin")
    job.assert_copied()
    job.source.run(f"INSERT INTO t VALUES (2, '{infinite}')")
    assert "infinity" in job.fails()

    move_target(job, newer)
    job.name += "_again"
    assert plan_of(job, job.start)["context"]["binary"]
    job.assert_copied()


@pytest.mark.parametrize("scan", ["xmin", "watermark"])
@pytest.mark.parametrize("kind", ["VIRTUAL", "STORED"])
def test_a_changed_generated_expression_arrives(job, newer, kind, scan):
    move_source(job, newer)
    job.source.run(f"""CREATE TABLE t (id int PRIMARY KEY, n int GENERATED ALWAYS AS (id * 2) {kind})
                           PARTITION BY LIST (id);
                       CREATE TABLE low PARTITION OF t FOR VALUES IN (1, 2); INSERT INTO t VALUES (1), (2)""")
    job.sync(table="t", watermark="id", scan=scan)
    job.source.run("CREATE TABLE high PARTITION OF t FOR VALUES IN (3)")
    assert not job.sync()["notices"]
    for table, factor in ("t", 3), ("low", 4):
        job.source.run(f"ALTER TABLE {table} ALTER n SET EXPRESSION AS (id * {factor})")
        job.sync()
        job.assert_copied()
