"""Times a first load beside the floor: a binary COPY through a pipe, into a table with a primary key."""
import statistics
import subprocess
import tempfile

from tests.harness.postgres import BIN, Server
from tests.harness.site import ROOT, Site

ROWS = 1_000_000
ROUNDS = 5
DURABLE = {"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "8GB"}
CREATE = """CREATE TABLE t (id bigint PRIMARY KEY, account integer, quantity integer, amount numeric, score float8,
                            active boolean, updated_at timestamptz, name text, email text, note text)"""
FILL = f"""INSERT INTO t
           SELECT n, n % 5000, n % 97, n * 0.37, n / 7.0, n % 3 = 0, timestamptz '2024-01-01' + n * interval '1 s',
                  'name ' || n, 'user' || n || '@example.com', repeat(md5(n::text), 3)
           FROM generate_series(1, {ROWS}) n"""
CHECKSUM = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM t"


def measure(command, **options):
    """Returns the seconds that it took, and the peak MiB of its largest process."""
    with tempfile.NamedTemporaryFile("r") as report:
        subprocess.run(["time", "-o", report.name, "-f", "%e %M", *command], check=True, stdout=subprocess.DEVNULL,
                       **options)
        seconds, kib = report.read().split()
    return float(seconds), int(kib) / 1024


def copy_pipe(site, source, target):
    target.run(CREATE)
    return measure(["sh", "-c", f"{BIN}/psql {source.url} -c 'COPY t TO STDOUT (FORMAT binary)' | "
                                f"{BIN}/psql {target.url} -c 'COPY t FROM STDIN (FORMAT binary)'"])


def tidemark_sync(site, source, target):
    site.write({"connections": {"db": {"type": "postgres", "url": source.url},
                                "warehouse": {"type": "postgres", "url": target.url}},
                "collections": {"t": {"source": "db", "target": "warehouse", "table": "t"}}})
    return measure([site.program, "sync"], cwd=site.folder, env=site.env)


def main():
    samples = {copy_pipe: [], tidemark_sync: []}
    with Server(DURABLE) as server, tempfile.TemporaryDirectory() as folder:
        source = server.create_database()
        source.run(f"{CREATE}; {FILL}")
        source.run("VACUUM ANALYZE t")
        expected = source.run(CHECKSUM)
        site = Site(folder, server.create_database(), ROOT / "build/tidemark")
        site.run("migrate")
        for tool in list(samples) * ROUNDS:
            target = server.create_database()
            server.admin("CHECKPOINT")
            samples[tool].append(tool(site, source, target))
            assert target.run(CHECKSUM) == expected
            server.drop_database(target)

    floor = statistics.median(seconds for seconds, _ in samples[copy_pipe])
    for tool, taken in samples.items():
        median = statistics.median(seconds for seconds, _ in taken)
        print(f"{tool.__name__:14} {median:5.2f} s  {median / floor:4.2f} x  {max(mib for _, mib in taken):3.0f} MiB")


if __name__ == "__main__":
    main()
