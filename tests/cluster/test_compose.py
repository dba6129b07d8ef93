"""deploy/ as users get it, on the real Docker engine, with a base image that debootstrap makes."""
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from tests.harness.docker import BASE, inspect, make_base, shell
from tests.harness.site import ROOT
from tests.harness.waiting import free_port, wait_for

ROWS = 300_000
CHECKSUM = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM orders t"
FILE = """
connections:
  shop: {type: postgres, url: "${env.SHOP_URL}"}
collections:
  orders: {source: shop, table: orders, watermark: id, batch_rows: 100, concurrency: 3}
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.project = folder, f"tidemarktest{os.getpid()}"
        self.network, self.shop = f"{self.project}_default", f"{self.project}-shop"
        self.ports = {"coordinator1": free_port(), "coordinator2": free_port()}
        self.env = {**os.environ, "COMPOSE_PROJECT_NAME": self.project, "TIDEMARK_BASE_IMAGE": BASE,
                    "TIDEMARK_IMAGE": "tidemark-test", "TIDEMARK_TOKEN": "that-of-another-cluster",
                    "TIDEMARK_PORT_1": str(self.ports["coordinator1"]),
                    "TIDEMARK_PORT_2": str(self.ports["coordinator2"]),
                    "SHOP_URL": "postgres://tidemark_user:shop-password@shop/postgres"}

    def deploy(self, script, *args):
        return shell(f"deploy/{script}", *args, cwd=self.folder, env=self.env)

    def containers(self, *services):
        return self.deploy("compose", "ps", "--quiet", *services).split()

    def sql(self, statement, container=None):
        return shell("docker", "exec", container or self.postgres, "psql", "-Atc", statement)

    def curl(self, coordinator, method, **params):
        secrets = dict(line.split("=") for line in (self.folder / "deploy/.env").read_text().split())
        return json.loads(shell(
            "curl", "-sS", "--noproxy", "*", "-H", f"Authorization: Bearer {secrets['TIDEMARK_TOKEN']}",
            f"http://127.0.0.1:{self.ports[coordinator]}/rpc",
            "-d", json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})))["result"]

    def slow_commits(self, microseconds):
        for statement in (f"ALTER SYSTEM SET commit_delay = {microseconds}", "ALTER SYSTEM SET commit_siblings = 0",
                          "SELECT pg_reload_conf()"):
            self.sql(statement)

    def start_shop(self):
        shell("docker", "run", "--detach", "--name", self.shop, "--network", self.network, "--network-alias", "shop",
              "-e", "COORDINATOR_PASSWORD=unused", "-e", "USER_PASSWORD=shop-password", "tidemark-test-postgres")
        wait_for(lambda: subprocess.run(["docker", "exec", self.shop, "pg_isready", "-q"]).returncode == 0)
        self.sql(f"CREATE TABLE orders AS SELECT id, md5(id::text) AS note FROM generate_series(1, {ROWS}) id;"
                 "ALTER TABLE orders ADD PRIMARY KEY (id); GRANT SELECT ON orders TO tidemark_user", self.shop)

    # A process's name begins with its host's, which is its container's id.

    def owner(self):
        return self.sql("SELECT split_part(holder, '-', 1) FROM tidemark.lease")

    def readers(self, among="true"):
        return self.sql(f"SELECT DISTINCT split_part(worker, '-', 1) FROM tidemark.batch WHERE {among}").split()

    def await_progress(self):
        """Waits for batches that finish from now on, and shows that the run is far from over."""
        now = self.sql("SELECT now()")
        wait_for(lambda: self.sql(f"SELECT 1 FROM tidemark.read_batch_result WHERE finished_at > '{now}' OFFSET 9"))
        assert self.sql("SELECT state FROM tidemark.run WHERE id = 1") == "running"

    def lose_owner(self, *command):
        owner, began = self.owner(), time.monotonic()
        results = "SELECT batch, attempt, finished_at FROM tidemark.read_batch_result"
        finished = set(self.sql(results).splitlines())
        shell("docker", *command, owner)
        wait_for(lambda: self.owner() != owner)
        print(f"after docker {command[0]}, the run was taken over in {time.monotonic() - began:.1f} s")
        self.await_progress()
        assert finished <= set(self.sql(results).splitlines())
        return owner


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    make_base()
    cluster = Cluster(tmp_path_factory.mktemp("compose") / "clone")
    shutil.copytree(ROOT, cluster.folder, ignore=shutil.ignore_patterns("build", ".git", ".env", ".tidemark"))
    try:
        cluster.deploy("up")
        cluster.postgres, = cluster.containers("postgres")
        yield cluster
    finally:
        subprocess.run(["docker", "rm", "--force", "--volumes", cluster.shop], capture_output=True)
        (ROOT / "build/cluster.log").write_text(cluster.deploy("compose", "logs", "--no-color"))
        cluster.deploy("compose", "down", "--volumes", "--timeout", "1")


def test_one_command_brings_up_confined_containers_with_only_rpc_published(cluster):
    containers = [inspect(container) for container in cluster.containers()]
    assert len(containers) == 6 and len(json.loads(cluster.deploy("tidemark", "workers", "--json"))) == 3
    for container in containers:
        assert container["State"]["Health"]["Status"] == "healthy"
        assert container["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
        assert shell("docker", "exec", container["Id"], "id", "-u") != "0"
    published = [(port, binding["HostIp"]) for container in containers
                 for port, bindings in container["HostConfig"]["PortBindings"].items() for binding in bindings]
    assert published == [("7420/tcp", "127.0.0.1")] * 2
    assert (cluster.folder / "deploy/.env").stat().st_mode & 0o077 == 0


def test_the_workers_role_can_neither_change_the_state_nor_see_credentials(cluster):
    assert cluster.deploy("tidemark", "sql", "-Atc",
                          "SELECT rolsuper, has_table_privilege('tidemark.lease', 'UPDATE'), "
                          "row_security_active('tidemark.sealed') FROM pg_roles WHERE rolname = user") == "f|f|t"


def test_a_scheduled_run_outlasts_kills_a_partition_and_a_rolling_restart(cluster):
    cluster.start_shop()
    cluster.slow_commits(20000)  # so that the run outlasts all that follows
    (cluster.folder / "tidemark.yaml").write_text(FILE)
    cluster.deploy("tidemark", "apply")
    cluster.curl("coordinator2", "schedule.set", collection="orders", cron="2s")
    cluster.await_progress()

    worker = wait_for(lambda: cluster.readers("state = 'reading'"))[0]
    os.kill(inspect(worker)["State"]["Pid"], signal.SIGKILL)  # `docker kill` would switch its restart policy off
    wait_for(lambda: inspect(worker)["RestartCount"] == 1)
    wait_for(lambda: cluster.sql("SELECT count(*) FROM tidemark.batch WHERE attempt > 1") != "0")
    cluster.await_progress()

    shell("docker", "start", cluster.lose_owner("kill"))
    wait_for(lambda: cluster.sql("SELECT count(*) FROM tidemark.coordinator WHERE expires_at > now()") == "2")
    cut = cluster.lose_owner("network", "disconnect", cluster.network)
    shell("docker", "network", "connect", "--alias", inspect(cut)["Config"]["Labels"]["com.docker.compose.service"],
          cluster.network, cut)

    known = set(cluster.readers())
    cluster.deploy("up", "--scale", "worker=4")
    wait_for(lambda: set(cluster.readers()) - known)
    for container in cluster.containers("coordinator1", "coordinator2"):
        shell("docker", "restart", container)
    cluster.await_progress()
    cluster.slow_commits(0)
    wait_for(lambda: cluster.sql("SELECT state FROM tidemark.run WHERE id = 1") != "running", timeout=300)
    cluster.sql("UPDATE orders SET note = 'edited' WHERE id = 7; INSERT INTO orders VALUES (999999)", cluster.shop)
    wait_for(lambda: cluster.sql(CHECKSUM) == cluster.sql(CHECKSUM, cluster.shop))
    wait_for(lambda: cluster.deploy("tidemark", "sql", "-Atc", "SELECT value->'watermark' FROM tidemark.checkpoint")
             == '{"id": 999999}')
    assert cluster.sql("SELECT sum(rows_written), count(error) FROM tidemark.run") == f"{ROWS + 2}|0"


def test_the_volume_outlasts_the_containers_and_the_manuals_backup_outlasts_the_volume(cluster):
    state = "SELECT id, (SELECT count(*) FROM orders), (SELECT value->'watermark' FROM tidemark.checkpoint) " \
            "FROM tidemark.installation"
    before = cluster.deploy("tidemark", "sql", "-Atc", state)
    backup, restore = re.findall("```sh\n(.*?)```", (ROOT / "docs/operations.md").read_text().split("## Backup")[1],
                                 re.S)[:2]
    shell("docker", "rm", "--force", cluster.shop)
    for script in "deploy/compose down; deploy/up", f"{backup}deploy/compose down --volumes\n{restore}":
        shell("sh", "-ec", script, cwd=cluster.folder, env=cluster.env)
        assert cluster.deploy("tidemark", "sql", "-Atc", state) == before
    assert "local: ok" in cluster.deploy("tidemark", "check", "local")
