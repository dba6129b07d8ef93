"""A bank that pgbench writes, and a small cluster that copies it continuously from the log."""
import contextlib
import subprocess
import time

from tests.chaos import bank
from tests.harness.log import LogServer
from tests.harness.postgres import BIN, Server
from tests.harness.site import Site
from tests.harness.waiting import wait_for

DURABLE = {"fsync": "on", "autovacuum": "on"}
SCALE = 4
PATIENCE_S = 120

# The history has no key, and would be polled without a replica identity.
SCHEMA = """
ALTER TABLE pgbench_history REPLICA IDENTITY FULL;
CREATE TABLE probe (id int PRIMARY KEY, number int);
INSERT INTO probe VALUES (1, 0);
"""


class World(contextlib.ExitStack):
    """`source` is on one server. `state`, which is Tidemark's database, and `target` share another."""

    def build(self, folder, program):
        self.source = self.enter_context(LogServer(DURABLE)).create_database()
        warehouse = self.enter_context(Server(DURABLE))
        self.state, self.target = warehouse.create_database(), warehouse.create_database()
        subprocess.run([f"{BIN}/pgbench", "--initialize", f"--scale={SCALE}", self.source.url], check=True,
                       capture_output=True)
        self.source.run(SCHEMA)

        self.site = site = self.enter_context(Site(folder, self.state, program, quiet=True))
        del site.env["G_SLICE"]  # so that memory is allocated as it is for a user
        self.coordinator, = site.start_coordinators()
        self.worker, = site.start_workers()
        site.write({"connections": {"db": {"type": "postgres", "url": self.source.url},
                                    "warehouse": {"type": "postgres", "url": self.target.url}},
                    "collections": {"bank": {"source": "db", "target": "warehouse", "tables": [*bank.TABLES, "probe"],
                                             "watermark": "log", "schedule": "continuous"}}})
        site.run("apply")
        wait_for(lambda: self.target.has("probe"), PATIENCE_S)

    @contextlib.contextmanager
    def traffic(self, rate):
        """Yields pgbench's process."""
        command = [f"{BIN}/pgbench", "--no-vacuum", "--client=4", f"--rate={rate}", "--time=10000000", self.source.url]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as pgbench:
            try:
                yield pgbench
            finally:
                pgbench.terminate()
        wait_for(lambda: not self.source.run("SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'"))

    def probe(self):
        """Commits a change, and returns the seconds until the copy has it, or None if it does not come."""
        number = self.source.value("UPDATE probe SET number = number + 1 RETURNING number")
        committed = time.monotonic()
        while self.target.value("SELECT number FROM probe") != number:
            if time.monotonic() > committed + PATIENCE_S:
                return None
            time.sleep(0.01)
        return time.monotonic() - committed
