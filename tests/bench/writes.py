"""Live writes beside hand-written SQL, and what a connector saves by keeping its process."""
import functools
import json
import shlex
import time

from tests.bench import tools
from tests.bench.data import PLAIN
from tests.bench.timing import Sample, compare, measure
from tests.harness.site import ROOT

RAW = r"(FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02')"
GIVEN = "j, json_populate_record(NULL::t, j) x"
UPSERT = f"INSERT INTO t SELECT x.* FROM {GIVEN} ON CONFLICT (id) DO UPDATE SET name = excluded.name"
DELETE = f"DELETE FROM t USING {GIVEN} WHERE t.id = x.id"
CALL_ROWS = 10_000


def live_write(world):
    for rows in 10_000, 100_000:
        with world.database() as source, world.database() as target, world.site() as site:
            compare_live_writes(PLAIN.fill(source, rows), target, site, rows)


def compare_live_writes(source, target, site, rows):
    """The floor copies the lines to a temporary table, and applies them with one statement. It meets no bad rows."""
    lines = source.column("SELECT to_json(t)::text FROM t ORDER BY id")
    expected = PLAIN.checksum(source)
    target.run(f"{PLAIN.create()}; ALTER TABLE t ADD CHECK (quantity >= 0)")
    site.write({"connections": {"db": {"type": "postgres", "url": target.url}},
                "collections": {"w": {"source": "db", "table": "t"}}})
    site.start_coordinators()
    site.start_workers()
    site.run("apply")

    def spoil(quantity):
        return [json.dumps({**json.loads(line), "quantity": quantity}) if number % 100 == 50 else line
                for number, line in enumerate(lines)]

    def run_on(given, command):
        (site.folder / "rows").write_text("\n".join(given) + "\n")
        return measure(["sh", "-c", f"{command} < rows"], cwd=site.folder, env={**site.env, **tools.QUIET})

    def by_hand(given, removes):
        steps = "CREATE TEMP TABLE j (j json)", f"COPY j FROM STDIN {RAW}", DELETE if removes else UPSERT
        return run_on(lines, f"psql {target.url} " + " ".join(f"-c {shlex.quote(step)}" for step in steps))

    def by_command(given, removes):
        return run_on(given, f"{{ {site.program} write w {'--remove' * removes} || test $? = 1; }}")

    def by_rpc(given, removes):
        began = time.monotonic()
        for first in range(0, rows, CALL_ROWS):
            site.stream("row.write", collection="w", rows=given[first:first + CALL_ROWS], remove=removes)
        return Sample(time.monotonic() - began, 0, 0)

    def trial(way, given, is_full, removes):
        target.run("TRUNCATE t")
        if is_full:
            by_hand(lines, False)
        target.run("VACUUM ANALYZE t")
        sample = way(given, removes)
        if removes or (way is not by_hand and given is not lines):
            assert target.value("SELECT count(*) FROM t") == (0 if removes else rows * 99 // 100)
        else:
            assert PLAIN.checksum(target) == expected
        return sample

    cases = {"new rows": (lines, False, False), "known rows": (lines, True, False), "removals": (lines, True, True),
             "1% with a word for a number": (spoil("n/a"), False, False),
             "1% that break a constraint": (spoil(-1), False, False)}
    for title, case in cases.items():
        compare(f"{rows:,}: {title}", {name: functools.partial(trial, way, *case) for name, way in
                                       {"SQL": by_hand, "tidemark write": by_command, "row.write": by_rpc}.items()})


def kept_process(world):
    """The Python starter reads 500 batches of 10 rows, as it is and without its `keep_alive_ms`."""
    kept = (ROOT / "examples/starter/starter.connector.py").read_text().replace("env python3", "python3")

    def trial(script):
        with world.site() as site:
            site.install(script, "starter.connector")
            site.write({"connections": {"own": {"type": "starter", "items": 5000}},
                        "collections": {"items": {"source": "own", "batch_items": 10}}})
            sample = measure([site.program, "sync"], cwd=site.folder, env=site.env)
            assert site.database.value("SELECT count(*) FROM items") == 5000
            return sample

    compare("500 batches", {"A process that stays": lambda: trial(kept),
                            "A process for each call": lambda: trial(kept.replace('"keep_alive_ms": 60000,', ""))})
