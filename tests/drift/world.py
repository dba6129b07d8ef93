"""Three kinds of source, a target, a coordinator and a worker, and the record of what was done to them."""
import contextlib
import itertools
import pathlib
import shutil
import sqlite3

from tests.chaos.checker import require
from tests.drift.collection import Collection, Effect
from tests.drift.tables import MariaDbTable, MaterializedView, PartitionedTable, PostgresTable, SqliteTable
from tests.harness.log import LogServer
from tests.harness.mariadb import MariaDb
from tests.harness.postgres import QUICK, Database, Server
from tests.harness.site import Site
from tests.harness.waiting import wait_for

# The log is written so seldom that a crash loses the commits that did not wait for it.
FORGETFUL = {**QUICK, "wal_writer_delay": "10s", "wal_writer_flush_after": "1GB", "bgwriter_lru_maxpages": 0}


class World(contextlib.ExitStack):
    def build(self, folder, program, random, only_log):
        self.random = random
        self.only_log = only_log
        self.numbers = itertools.count(10000)
        self.steps = []  # pairs of a collection's name, or None for all of them, and a line of text
        self.journal = self.enter_context(open(f"{folder}/steps.log", "w", buffering=1))

        self.source_server = self.enter_context(LogServer(FORGETFUL))
        self.source = self.source_server.create_database()
        self.cold_copy = f"{folder}/cold"
        self.cold_layouts = None
        self.callback(shutil.rmtree, self.cold_copy, ignore_errors=True)

        self.target_server = self.enter_context(Server({**QUICK, "autovacuum": "on"}))
        self.target = self.target_server.create_database()
        self.site = self.enter_context(Site(folder, self.target_server.create_database(), program, quiet=True))
        self.connections = {"postgres": {"type": "postgres", "url": self.source.url},
                            "warehouse": {"type": "postgres", "url": self.target.url}}

        self.collections = self.make_log_collections()
        if not only_log:
            self.start_other_sources()
            self.collections += self.make_polling_collections()
        for collection in self.collections:
            self.callback(collection.table.commit_late)
        self.processes = []
        self.start_tidemark()

    def start_other_sources(self):
        self.mariadb = self.enter_context(MariaDb())
        self.sqlite_path = self.site.files / "source.db"
        self.sqlite = self.enter_context(contextlib.closing(sqlite3.connect(self.sqlite_path, isolation_level=None)))
        self.sqlite.executescript("PRAGMA journal_mode = wal; PRAGMA synchronous = off")
        self.connections.update(mariadb={"type": "odbc", "url": self.mariadb.url},
                                sqlite={"type": "odbc", "url": f"Driver=SQLite3;Database={self.sqlite_path}"})

    def make_log_collections(self):
        keyless = PostgresTable(self, "log_keyless", key=())
        keyless.set_identity("FULL")
        return [
            Collection(PostgresTable(self, "log_keyed"), "log"),
            Collection(keyless, "log"),
            Collection(PostgresTable(self, "log_cut"), "log", log_bytes_per_run=32768),
            Collection(PostgresTable(self, "log_large", size=200), "log", batch_rows=80),
            Collection(PartitionedTable(self, "log_parted", key=("id", "part"), size=40), "log"),
        ]

    def make_polling_collections(self):
        return [
            Collection(PostgresTable(self, "keyed"), "xmin"),
            Collection(PostgresTable(self, "stamped"), "stamp"),
            Collection(PostgresTable(self, "stateless"), None),
            Collection(PostgresTable(self, "keyless", key=()), "xmin"),
            Collection(PostgresTable(self, "large", size=200), "xmin", batch_rows=80),
            Collection(PartitionedTable(self, "parted", key=("id", "part"), size=40), "xmin"),
            Collection(MaterializedView(self, "summary"), "xmin"),
            Collection(MariaDbTable(self, "maria"), "stamp", batch_rows=20),
            Collection(SqliteTable(self, "lite"), "stamp", batch_rows=20),
        ]

    def next_number(self):
        return str(next(self.numbers))

    def note(self, name, text):
        self.steps.append((name, text))
        print(f"{name or '*'}: {text}", file=self.journal)

    def postgres_collections(self):
        return [each for each in self.collections if each.table.connection == "postgres"]

    def commit_late(self):
        for collection in self.collections:
            collection.table.commit_late()

    def slots_and_publications(self, collection=None):
        """The set of their names. A slot and its publication have the same one."""
        pattern = f"^tidemark_{collection.name}_[^_]+$" if collection else ""
        return set(self.source.column("SELECT slot_name FROM pg_replication_slots WHERE slot_name ~ %s "
                                      "UNION SELECT pubname FROM pg_publication WHERE pubname ~ %s", pattern, pattern))

    def drop_slots(self, names):
        """Drops them and their publications, as an operator must where Tidemark cannot know of them."""
        for name in sorted(names):
            self.source.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = %s",
                            name)
            self.source.run(f"DROP PUBLICATION IF EXISTS {name}")

    def source_log(self):
        return pathlib.Path(self.source_server.folder, "log")

    @contextlib.contextmanager
    def source_outage(self, what, effect):
        """Wraps something that ends every session of the PostgreSQL source."""
        for collection in self.postgres_collections():
            collection.table.commit_late()
            collection.effects.add(effect)
        self.note(None, f"  source: {what}")
        yield
        self.source.close()
        self.source = Database(self.source.url)

    def start_tidemark(self):
        """Starts a coordinator and a worker. If they were running, their successors get an empty database."""
        site = self.site
        if self.processes:
            for process in self.processes:
                process.terminate()
                process.wait(60)
            self.target_server.drop_database(site.database)
            site.database = self.target_server.create_database()
            site.env["TIDEMARK_DATABASE_URL"] = site.database.url
            wait_for(lambda: not self.source.run("SELECT FROM pg_replication_slots WHERE active"))
            self.drop_slots(self.slots_and_publications())

        self.processes = site.start_coordinators(lease="60s") + site.start_workers()
        for collection in self.collections:
            collection.applied = None
            collection.has_new_database = True
            collection.effects.add(Effect.IDENTITY)

    def apply_settings(self):
        """Applies the file if it has changed, with --reload for each collection that Tidemark asks it for."""
        edited = [each for each in self.collections if each.settings() != each.applied]
        if not edited:
            return
        self.site.write({
            "defaults": {"target": "warehouse"},
            "connections": self.connections,
            "collections": {each.name: each.settings() for each in self.collections}})

        reloads = []
        while refusal := self.try_apply(reloads):
            asked = [each for each in edited if f"--reload {each.name}" in refusal and each not in reloads]
            require(asked, f"the settings were refused: {refusal}")
            reloads += asked

        for collection in edited:
            collection.applied = collection.settings()
            collection.effects.add(Effect.REREAD)
            collection.reloaded |= collection in reloads
            self.note(collection.name, f"  apply{' --reload' if collection in reloads else ''}: {collection.applied}")

    def try_apply(self, reloads):
        """Returns the message of a refusal, or None."""
        process = self.site.start("apply", *(f"--reload={each.name}" for each in reloads))
        process.wait(60)
        return process.output() if process.returncode else None
