"""A source whose log can be followed."""
import os

from .job import Job
from .postgres import BIN, QUICK, Server

LOGICAL = {**QUICK, "wal_level": "logical", "max_replication_slots": 20, "max_slot_wal_keep_size": "100GB"}

# The programs of the PostgreSQL that is the source, so that the same scenarios can run on other versions.
PROGRAMS = os.environ.get("LOG_SOURCE_PROGRAMS", BIN)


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

    def slots(self):
        return self.source.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")

    def published(self):
        return self.source.column("SELECT tablename FROM pg_publication_tables ORDER BY 1")

    def assert_same(self, *tables):
        """For a table set."""
        for table in tables:
            assert self.target.contents(table) == self.source.contents(table), table
