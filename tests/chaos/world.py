"""Three PostgreSQL servers, two coordinators and three workers, with relays on some of the links between."""
import contextlib
import pathlib
import signal
import subprocess
import time

from tests.chaos import bank, outside
from tests.chaos.faults import LEASE_S
from tests.chaos.log_breaks import LogBreaks
from tests.chaos.workload import COLLECTIONS, SCHEMA
from tests.harness.kafka import Kafka
from tests.harness.log import LogServer
from tests.harness.postgres import QUICK, Server
from tests.harness.relay import Relay
from tests.harness.site import ROOT, Site, process_state, send
from tests.harness.waiting import wait_for

LEASE = f"{LEASE_S * 1000:.0f}ms"


class World(contextlib.ExitStack):
    def build(self, folder, program, random, land, only_log):
        self.random, self.claimed, self.servers, databases = random, set(), {}, {}
        for name, kind in ("source", LogServer), ("local", Server), ("remote", Server):
            self.servers[name] = server = self.enter_context(
                kind({**QUICK, "autovacuum": "on"}, preload=ROOT / "build/chaos/full_disk.so"))
            databases[name] = server.create_database()
        databases["source"].run(SCHEMA)
        # One copy of the bank has its foreign keys too. Tidemark makes the tables of the other.
        bank.create_tables(databases["source"])
        bank.create_tables(databases["remote"])
        databases["source"].run(bank.ROWS)
        self.urls = {name: database.url for name, database in databases.items()}
        self.source_name, self.breaks = databases["source"].name, LogBreaks()

        self.site = site = self.enter_context(Site(folder, databases["local"], program, quiet=True))
        self.outside = outside.Outside(site.files, self.enter_context(Kafka(events=2)), random.random())
        self.callback(self.outside.stop)
        site.start_coordinators(2, lease=LEASE, drain="1s")
        ports = [self.servers["remote"].port, *(c.worker_address.split(":")[1] for c in site.coordinators)]
        self.relays = [self.enter_context(Relay(port)) for port in ports]
        self.workers = [self.start_worker() for _ in range(3)]
        remote = self.urls["remote"].replace(f":{ports[0]}/", f":{self.relays[0].port}/")
        sets = {name: {**settings, "land": land} for name, settings in bank.SETS.items()}
        self.collections = {name: settings for name, settings in {**COLLECTIONS, **outside.COLLECTIONS, **sets}.items()
                            if not only_log or settings.get("watermark") == "log"}
        site.write({"defaults": {"source": "db", "schedule": "1s", "batch_rows": 20, "keep_runs": 100000},
                    "connections": {"db": {"type": "postgres", "url": self.urls["source"]},
                                    "remote": {"type": "postgres", "url": remote}, **self.outside.connections},
                    "collections": self.collections})
        site.run("apply")

    def start_worker(self):
        return self.site.start("worker", "--slots=3", "--drain=1s", "--files", self.site.files, "--coordinator",
                               ",".join(f"127.0.0.1:{relay.port}" for relay in self.relays[1:]))

    def processes(self):
        return self.site.coordinators + self.workers

    def replace(self, process):
        process.wait(60)
        if process in self.workers:
            self.workers[self.workers.index(process)] = self.start_worker()
            return
        # Not waited for, since its database may be down.
        fresh = self.site.start("coordinator", "--listen", process.url.partition("//")[2], "--worker-listen",
                                process.worker_address, "--lease", LEASE, "--drain=1s")
        fresh.url, fresh.worker_address = process.url, process.worker_address
        self.site.coordinators[self.site.coordinators.index(process)] = fresh

    def pick(self, candidates):
        """One that no other fault has in hand, or None."""
        chosen = self.random.choice(list(candidates))
        return None if chosen in self.claimed else chosen

    @contextlib.contextmanager
    def claim(self, victim):
        self.claimed.add(victim)
        yield
        self.claimed.remove(victim)

    def catch(self, step, patience=1.5):
        """The id of a process that has stopped at a breakpoint, or None."""
        self.site.arm(step)
        armed, deadline = self.site.breakpoints / step, time.monotonic() + patience
        while armed.exists() and time.monotonic() < deadline:
            time.sleep(0.005)
        with contextlib.suppress(FileNotFoundError):
            return armed.unlink()
        pid = int(pathlib.Path(*self.site.breakpoints.glob(f"{step}.hit.*")).suffix[1:])
        wait_for(lambda: process_state(pid) in ("T", None))
        if any(pid in process.family() for process in self.processes() if process not in self.claimed):
            return pid
        send(pid, signal.SIGCONT)

    def cancel_runs(self):
        subprocess.run(["psql", self.urls["local"], "-c", "SELECT tidemark.run_cancel(run_id, holder, 0) FROM "
                        "tidemark.lease WHERE run_id IS NOT NULL ORDER BY collection"], capture_output=True)
