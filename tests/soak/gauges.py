"""What a soak measures, and how far each figure may rise and still count as level."""
import dataclasses
import os
import pathlib
import re

from tests.harness.site import children

MIB = 1024 * 1024

SLOT = """
SELECT (pg_current_wal_lsn() - confirmed_flush_lsn)::float8, (pg_current_wal_lsn() - restart_lsn)::float8
FROM pg_replication_slots
"""
# The rows are the statistics' counts. Staging has only rows that are on their way, so only its size counts.
SCHEMA = """
SELECT coalesce(sum(pg_total_relation_size(c.oid)), 0)::float8,
       coalesce(sum(pg_stat_get_live_tuples(c.oid)) FILTER (WHERE relname !~ '^(stage|kept)_[0-9a-f]+_'), 0)::float8
FROM pg_class c WHERE relnamespace = %s::regnamespace AND relkind = 'r'
"""
SESSIONS = "SELECT pid FROM pg_stat_activity WHERE application_name ^@ 'tidemark'"


@dataclasses.dataclass(frozen=True)
class Margin:
    """A figure may rise by `share` of itself, and by `amount` more."""
    share: float
    amount: float

    def limit(self, figure):
        return figure * (1 + self.share) + self.amount

    def __str__(self):
        return f"{self.share:.0%} + {self.amount:g}"


# A figure that grows steadily from nothing is 67% higher in the last third of a soak than in the middle third.
MARGINS = {
    "coordinator MiB": Margin(0, 0.5),
    "supervisor MiB": Margin(0, 0.5),
    "largest worker slot MiB": Margin(0, 1),
    "largest server session MiB": Margin(0.1, 1),
    "coordinator files": Margin(0, 2),
    "supervisor files": Margin(0, 2),
    "most worker slot files": Margin(0, 2),
    "unconfirmed log MiB": Margin(0.25, 2),
    "held log MiB": Margin(0.25, 8),
    "tidemark MiB": Margin(0.15, 1),
    "tidemark rows": Margin(0.15, 100),
    "tidemark_load MiB": Margin(0.15, 1),
    "tidemark_load rows": Margin(0.15, 100),
    "target catalogs MiB": Margin(0.15, 1),
    "target catalogs rows": Margin(0.02, 100),
    "median lag s": Margin(0.25, 0.05),
}


def memory_mib(pid, kind="VmRSS"):
    """0 for a process that has ended."""
    try:
        status = pathlib.Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    found = re.search(rf"{kind}:\s+(\d+)", status)
    return int(found[1]) / 1024 if found else 0


def open_files(pid):
    try:
        return len(os.listdir(f"/proc/{pid}/fd"))
    except (FileNotFoundError, ProcessLookupError):
        return 0


def measure_processes(world):
    slots = children(world.worker.pid)
    sessions = world.source.column(SESSIONS) + world.target.column(SESSIONS)
    return {
        "coordinator MiB": memory_mib(world.coordinator.pid),
        "supervisor MiB": memory_mib(world.worker.pid),
        "largest worker slot MiB": max(map(memory_mib, slots)),
        # Without the shared buffers that it has touched.
        "largest server session MiB": max(memory_mib(pid, "RssAnon") for pid in sessions),
        "coordinator files": open_files(world.coordinator.pid),
        "supervisor files": open_files(world.worker.pid),
        "most worker slot files": max(map(open_files, slots)),
    }


def measure_slot(world):
    (unconfirmed, held), = world.source.run(SLOT)
    return {"unconfirmed log MiB": unconfirmed / MIB, "held log MiB": held / MIB}


def measure_schemas(world):
    figures = {}
    for name, database, schema in [("tidemark", world.state, "tidemark"),
                                   ("tidemark_load", world.target, "tidemark_load"),
                                   ("target catalogs", world.target, "pg_catalog")]:
        (size, rows), = database.run(SCHEMA, schema)
        figures.update({f"{name} MiB": size / MIB, f"{name} rows": rows})
    return figures
