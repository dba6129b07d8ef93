"""A source whose log can be followed."""
import dataclasses
import os
import re

from .job import Job
from .postgres import BIN, QUICK, Server
from .waiting import wait_for

LOGICAL = {**QUICK, "wal_level": "logical", "max_replication_slots": 20, "max_slot_wal_keep_size": "100GB"}

# The programs of the PostgreSQL that is the source, so that the same scenarios can run on other versions.
PROGRAMS = os.environ.get("LOG_SOURCE_PROGRAMS", BIN)

# Too long to stay in its row, even when it is compressed.
LARGE = "(SELECT string_agg(md5(g::text || {seed}), '') FROM generate_series(1, 300) g)"


class LogServer(Server):
    """A server with wal_level = logical, on which Tidemark's role may use replication slots."""

    def __init__(self, settings=None, primary=None, **options):
        super().__init__({**LOGICAL, **(settings or {})}, primary, programs=PROGRAMS, **options)
        if not primary:
            self.admin("ALTER ROLE app REPLICATION")


class LogJob(Job):
    """A job with `watermark: log`. It names no table yet."""

    def __init__(self, site, source, target, api):
        super().__init__(site, source, target, api)
        self.settings["watermark"] = "log"
        self.is_set = False

    def slots(self):
        return self.source.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")

    def published(self):
        return self.source.column("SELECT tablename FROM pg_publication_tables ORDER BY 1")

    def assert_same(self, *tables):
        """For a table set."""
        for table in tables:
            assert self.target.contents(table) == self.source.contents(table), table

    def follow(self, sql, **settings):
        """Runs `sql`, which makes the table t, and copies that. A set has the table `other` beside it."""
        self.source.run(sql)
        if self.is_set:
            self.source.run("CREATE TABLE other (id int PRIMARY KEY, n int); INSERT INTO other VALUES (1, 0), (2, 0)")
            return self.sync(**{"tables": ["public.*"], **settings})
        return self.sync(**{"table": "t", "into": {"table": "t"}, **settings})

    def catch_up(self, sql=None, **settings):
        """After follow(): runs `sql`, syncs, and checks the copy. Returns how many rows of t were read, and the
        notices as one text. The table `other` gets one change, and `other_rows` is how many of its rows were read."""
        if sql:
            self.source.run(sql)
        if self.is_set:
            self.source.run("UPDATE other SET n = n + 1 WHERE id = 1")
        run = self.sync(**settings)
        notices = " ".join(run["notices"])
        if not self.is_set:
            self.assert_same("t")
            return run["rows_read"], notices

        self.assert_same("t", "other")
        self.other_rows = rows_read(run)["other"]
        return rows_read(run).get("t", 0), notices

    def assert_follows(self, sql, rows, **settings):
        """The log alone brings the copy up to date, with that many rows."""
        assert self.catch_up(sql, **settings) == (rows, "")

    def assert_reads_whole(self, sql, notice, others_too=False):
        rows, notices = self.catch_up(sql)
        assert notice in notices
        assert rows == self.source.value("SELECT count(*) FROM t")
        if self.is_set:
            assert self.other_rows == (2 if others_too else 1)

    def error(self, **settings):
        """Of a run that must fail."""
        run = self.site.await_run(self.start(**settings))
        assert run["state"] == "failed"
        return run["error"]

    def slot_position(self):
        return self.source.value(
            "SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE database = current_database()")

    def landed_position(self):
        return self.source.value("SELECT %s::pg_lsn - '0/0'", self.checkpoint()["log"]["position"])

    def await_clean_up(self):
        """Waits until the last run has moved the slot, and let go of it."""
        wait_for(lambda: self.slot_position() == self.landed_position())
        wait_for(lambda: not self.source.value(
            "SELECT active FROM pg_replication_slots WHERE database = current_database()"))


def rows_read(run):
    """Of each table that a set's run has not skipped."""
    return {table["target_table"].removeprefix("public."): table["rows_read"] for table in run["tables"]}


@dataclasses.dataclass
class Case:
    """Something that happens to a table t between two runs. Its SQL runs in a schema of the case's own.

    `outcome` is the number of rows that the log then gives, or else words of the notice of a complete read."""
    name: str
    table: str
    change: str
    outcome: int | str

    def run(self, job, sql):
        """Each line is a transaction."""
        job.source.run(f"CREATE SCHEMA IF NOT EXISTS {self.name}; SET search_path = {self.name}, public")
        for line in filter(str.strip, sql.splitlines()):
            job.source.run(line)
        job.source.run("RESET search_path")

    def check(self, job, copy, rows, notices):
        source_rows = job.source.contents(f"{self.name}.t")
        assert job.target.contents(copy) == source_rows, self.name
        if isinstance(self.outcome, int):
            assert (rows, notices) == (self.outcome, []), self.name
        else:
            assert rows == len(source_rows) and self.outcome in " ".join(notices), (self.name, rows, notices)


def check_alone(job, case):
    case.run(job, case.table)
    job.sync(table=f"{case.name}.t")
    case.run(job, case.change)
    run = job.sync()
    case.check(job, "copy", run["rows_read"], run["notices"])


def check_in_one_set(job, cases):
    for case in cases:
        case.run(job, case.table)
    job.sync(tables=["*.t"])
    for case in cases:
        case.run(job, case.change)
    run = job.sync()

    for case in cases:
        table = f"{case.name}.t"
        notices = run["notices"]
        if isinstance(case.outcome, int):  # a notice that many tables have does not name them all
            notices = [notice for notice in notices if re.search(rf"\b{table}\b", notice)]
        case.check(job, table, rows_read(run).get(table, 0), notices)
