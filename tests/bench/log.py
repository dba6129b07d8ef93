"""Following PostgreSQL's log, beside its own subscription. SCALE=0.1 makes everything a tenth as large."""
import contextlib
import os
import pathlib
import random
import statistics
import subprocess
import threading
import time

from tests.bench.scale import memory_mib
from tests.bench.timing import ROUNDS, measure
from tests.bench.world import DURABLE
from tests.harness.log import LogServer
from tests.harness.postgres import BIN, Server
from tests.harness.site import children
from tests.harness.waiting import wait_for

SCALE = float(os.environ.get("SCALE", 1))
BRANCHES = max(1, round(10 * SCALE))
ACCOUNTS = BRANCHES * 100_000
TABLES = ("pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history", "probe")
MEMORY_LIMIT_MIB = 32
PATIENCE_S = 1800

# Vacuuming is done between the trials, and a subscription that is enabled starts at once.
SETTINGS = {**DURABLE, "autovacuum": "off", "wal_retrieve_retry_interval": "10ms"}


def pgbench(database, *args):
    return [f"{BIN}/pgbench", *map(str, args), database.url]


def checksum(database, table):
    return database.run(f"SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {table} t")


def cpu_seconds(pid):
    """Of a process and of all its children, living or ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children(pid)))
    return 0


def postmaster(server):
    return int(pathlib.Path(f"{server.folder}/postmaster.pid").read_text().split()[0])


class Probes:
    """A table whose newest row shows how far a copy has come."""
    CREATE = "CREATE TABLE probe (id serial PRIMARY KEY)"

    @staticmethod
    def add(source):
        return source.value("INSERT INTO probe DEFAULT VALUES RETURNING id")

    @staticmethod
    def newest(database):
        return database.value("SELECT coalesce(max(id), 0) FROM probe")


class Subscription:
    """A binary subscription, which is disabled unless it is following."""
    name = "CREATE SUBSCRIPTION"

    def __init__(self, source, server):
        self.source, self.server, self.target = source, server, server.create_database()
        self.pids = []
        subprocess.run(pgbench(self.target, "-i", "-I", "dtp"), check=True, capture_output=True)
        self.target.run(Probes.CREATE)
        source.run(f"CREATE PUBLICATION peer FOR TABLE {', '.join(TABLES)}")
        self.admin(f"CREATE SUBSCRIPTION peer CONNECTION '{source.url}' PUBLICATION peer WITH (binary)")
        wait_for(lambda: self.target.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"), PATIENCE_S)
        self.disable()

    def admin(self, sql):
        self.server.admin(sql, self.target.name)

    def disable(self):
        self.admin("ALTER SUBSCRIPTION peer DISABLE")
        wait_for(lambda: not self.source.value("SELECT active FROM pg_replication_slots WHERE slot_name = 'peer'"))

    @contextlib.contextmanager
    def following(self):
        self.admin("ALTER SUBSCRIPTION peer ENABLE")
        yield
        self.disable()

    def catch_up(self):
        """Returns the seconds that it took."""
        began, last = time.monotonic(), Probes.newest(self.source)
        with self.following():
            wait_for(lambda: Probes.newest(self.target) == last, PATIENCE_S)
            return time.monotonic() - began


class Tidemark:
    """A coordinator and a worker, with one table set."""
    name = "Tidemark"

    def __init__(self, source, server, site, tables=TABLES):
        self.site, self.target = site, server.create_database()
        self.config = {"connections": {"db": {"type": "postgres", "url": source.url},
                                       "warehouse": {"type": "postgres", "url": self.target.url}},
                       "collections": {"app": {"source": "db", "target": "warehouse", "watermark": "log",
                                               "tables": [f"public.{table}" for table in tables]}}}
        self.coordinator, self.worker = site.start_coordinators() + site.start_workers()
        self.pids = [self.coordinator.pid, self.worker.pid]
        self.command_mib = 0
        site.write(self.config)
        self.catch_up()

    @contextlib.contextmanager
    def following(self):
        self.config["collections"]["app"]["schedule"] = "continuous"
        self.site.write(self.config)
        self.site.run("apply")
        yield
        self.site.run("pause", "app")

    def catch_up(self):
        """Returns the seconds that it took."""
        sample = measure([self.site.program, "sync"], cwd=self.site.folder, env=self.site.env)
        self.command_mib = max(self.command_mib, sample.mib)
        return sample.seconds

    def report_memory(self):
        peaks = {"the command": self.command_mib,
                 "the coordinator": memory_mib(self.coordinator.pid, "VmHWM"),
                 "the worker": memory_mib(self.worker.pid, "VmHWM"),
                 "its largest slot": max(memory_mib(slot, "VmHWM") for slot in children(self.worker.pid))}
        print("\nPeak MiB: " + ", ".join(f"{mib:.0f} for {name}" for name, mib in peaks.items()), flush=True)
        assert max(peaks.values()) <= MEMORY_LIMIT_MIB


class Race(contextlib.ExitStack):
    """pgbench's database on one server, and two copies of it on another, which have caught up."""

    def __init__(self, world):
        super().__init__()
        self.world = world

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.servers = [stack.enter_context(kind(SETTINGS)) for kind in (LogServer, Server)]
            self.source = self.servers[0].create_database()
            subprocess.run(pgbench(self.source, "-i", "-s", BRANCHES), check=True, capture_output=True)
            self.source.run(f"ALTER TABLE pgbench_history REPLICA IDENTITY FULL; {Probes.CREATE}")
            self.copies = [Subscription(self.source, self.servers[1]),
                           Tidemark(self.source, self.servers[1], stack.enter_context(self.world.site()))]
            self.push(stack.pop_all())
        return self

    def vacuum(self):
        for database in (self.source, *(copy.target for copy in self.copies)):
            database.run(f"VACUUM ANALYZE {', '.join(TABLES)}")

    def check(self, *copies):
        for table in TABLES:
            expected = checksum(self.source, table)
            for copy in copies:
                assert checksum(copy.target, table) == expected, f"{copy.name} has other rows in {table}"

    def cpu_seconds(self, copy):
        """So far, of the source, of the target, and of the copy's own processes."""
        return [*(cpu_seconds(postmaster(server)) for server in self.servers), sum(map(cpu_seconds, copy.pids))]

    def time_catching_up(self, copy):
        """Returns the seconds that it took, and then those of cpu_seconds()."""
        for server in self.servers:
            server.admin("CHECKPOINT")
        before = self.cpu_seconds(copy)
        seconds = copy.catch_up()
        return [seconds, *(now - then for then, now in zip(before, self.cpu_seconds(copy)))]

    def compare(self, title, make_backlog):
        samples = {copy.name: [] for copy in self.copies}
        for _ in range(ROUNDS):
            self.vacuum()
            make_backlog(self.source)
            Probes.add(self.source)
            for copy in self.copies:
                samples[copy.name].append(self.time_catching_up(copy))
        self.check(*self.copies)

        medians = {name: [statistics.median(figures) for figures in zip(*taken)] for name, taken in samples.items()}
        print(f"\n| {title} | Seconds | Ratio | CPU of the source | Of the target | Its own |\n" + "|---" * 6 + "|")
        for name, (seconds, *cpu) in medians.items():
            figures = [seconds, seconds / medians[Subscription.name][0], *cpu]
            print(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


def run_transactions(source):
    subprocess.run(pgbench(source, "-n", "-M", "prepared", "-c", 2, "-t", ACCOUNTS // 20), check=True,
                   capture_output=True, env={"PGOPTIONS": "-c synchronous_commit=off"})


def update_all(source):
    source.run("UPDATE pgbench_accounts SET abalance = abalance + 1")


def insert_by_thousands(source):
    last = source.value("SELECT max(aid) FROM pgbench_accounts")
    for first in range(last + 1, last + ACCOUNTS, 1000):
        source.run("INSERT INTO pgbench_accounts SELECT g, 1, 0, '' FROM generate_series(%s, %s) g", first, first + 999)


def log(world):
    with Race(world) as race:
        race.compare(f"{ACCOUNTS // 10:,} pgbench transactions", run_transactions)
        race.compare(f"One update of {ACCOUNTS:,} rows", update_all)
        race.compare(f"{ACCOUNTS:,} inserts, by the 1,000", insert_by_thousands)
        race.copies[1].report_memory()


def probe_delays(source, target, seconds):
    """Commits about 25 probes a second, and returns the milliseconds that each took to be seen in the target."""
    committed_at, seen_at = {}, {}

    def commit_probes():
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            probe = Probes.add(source)
            committed_at[probe] = time.monotonic()
            time.sleep(random.uniform(0, 0.08))

    seen, deadline = Probes.newest(target), time.monotonic() + seconds + 60
    writer = threading.Thread(target=commit_probes)
    writer.start()
    while writer.is_alive() or seen < max(committed_at):
        assert time.monotonic() < deadline, "the copy has fallen a minute behind"
        time.sleep(0.004)
        newest = Probes.newest(target)
        seen_at.update(dict.fromkeys(range(seen + 1, newest + 1), time.monotonic()))
        seen = newest
    return [1000 * max(0, seen_at[probe] - committed) for probe, committed in committed_at.items()]


def await_probe(source, target):
    probe = Probes.add(source)
    wait_for(lambda: Probes.newest(target) >= probe)


def lag(world, rate=500):
    seconds = max(5, round(60 * SCALE))
    with Race(world) as race:
        race.vacuum()
        print(f"\n| Commit to visible, at {rate} transactions a second | Median ms | 99th centile | Probes |\n"
              + "|---" * 4 + "|")
        for copy in race.copies:
            copy.catch_up()
            load = pgbench(race.source, "-n", "-M", "prepared", "-c", 4, "-R", rate, "-T", seconds + 2)
            with copy.following(), subprocess.Popen(load, stdout=subprocess.DEVNULL) as application:
                await_probe(race.source, copy.target)  # starting to follow is not a part of the lag
                delays = probe_delays(race.source, copy.target, seconds)
                assert application.wait() == 0
                await_probe(race.source, copy.target)
            race.check(copy)
            print(f"| {copy.name} | {statistics.median(delays):.0f} | {statistics.quantiles(delays, n=100)[-1]:.0f} | "
                  f"{len(delays):,} |", flush=True)
        race.copies[1].report_memory()


def long_transaction(world):
    """The transaction also deletes a row, so that its changes must be reduced by key."""
    rows = round(10_000_000 * SCALE)
    with LogServer(SETTINGS) as source_server, Server(SETTINGS) as target_server, world.site() as site:
        source = source_server.create_database()
        source.run("CREATE TABLE t (id integer PRIMARY KEY, v integer); INSERT INTO t VALUES (0, 0), (-1, 0)")
        copy = Tidemark(source, target_server, site, ["t"])
        source.run(f"INSERT INTO t SELECT g, g FROM generate_series(1, {rows}) g; DELETE FROM t WHERE id = 0")

        seconds = copy.catch_up()
        assert checksum(copy.target, "t") == checksum(source, "t")
        print(f"\nOne transaction of {rows:,} rows: {seconds:.1f} s")
        copy.report_memory()
