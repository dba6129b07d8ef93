"""A database of many small tables, as one table set."""
import subprocess

from tests.bench.timing import compare, measure
from tests.harness.postgres import BIN

ROWS = 100


def fill(source, count):
    for n in range(count):
        source.run(f"""CREATE TABLE t{n} (id bigint PRIMARY KEY, name text, updated_at timestamptz);
                       INSERT INTO t{n} SELECT g, md5(g::text), now() FROM generate_series(1, {ROWS}) g""")
    source.run("ANALYZE")


def configure(site, source, target):
    site.write({"connections": {"db": {"type": "postgres", "url": source.url},
                                "warehouse": {"type": "postgres", "url": target.url}},
                "collections": {"app": {"source": "db", "target": "warehouse", "tables": ["public.*"],
                                        "watermark": "xmin"}}})


def sync(site, source, target, count):
    sample = measure([site.program, "sync"], cwd=site.folder, env=site.env)
    assert target.contents(f"t{count - 1}") == source.contents(f"t{count - 1}")
    return sample


def time_set(world, count):
    def dump():
        with world.database() as target:
            return measure(["sh", "-c", f"{BIN}/pg_dump {source.url} | {BIN}/psql -Xq {target.url}"])

    def first_load():
        with world.site() as site, world.database() as target:
            configure(site, source, target)
            return sync(site, source, target, count)

    with world.database() as source:
        fill(source, count)
        compare(f"{count:,} tables, first load", {"pg_dump into psql": dump, "Tidemark": first_load})

        with world.site() as site, world.database() as target:
            configure(site, source, target)
            subprocess.run([site.program, "sync"], cwd=site.folder, env=site.env, check=True, capture_output=True)
            newest = source.value("SELECT pg_current_xact_id()::text")
            script = site.folder / "poll.sql"
            script.write_text("".join(f"COPY (SELECT * FROM t{n} WHERE age(xmin) <= age('{newest}')) TO STDOUT;\n"
                                      for n in range(count)))
            compare(f"{count:,} tables, nothing new",
                    {"A query on each": lambda: measure([f"{BIN}/psql", "-Xq", source.url, "-f", script]),
                     "Tidemark": lambda: sync(site, source, target, count)})


def table_set(world):
    time_set(world, 1000)
    time_set(world, 5000)
