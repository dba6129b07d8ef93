"""How time and memory grow with slots, batches, rows and collections."""
import datetime
import pathlib
import re
import statistics
import subprocess
import time

from tests.bench import tools
from tests.bench.data import PLAIN
from tests.bench.timing import ENOUGH_S, compare, measure
from tests.bench.world import ROWS
from tests.harness.api import Api
from tests.harness.kafka import Kafka
from tests.harness.waiting import wait_for

PAGES = 50


def memory_mib(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def slots(world):
    def answer(request):
        time.sleep(0.1)
        page, first = int(request.query.get("after", "t0")[1:]), int(request.query["part"]) * PAGES * 20
        return {"items": [{"id": first + page * 20 + n, "name": "x" * 100} for n in range(20)],
                "next": f"t{page + 1}" if page + 1 < PAGES else None}

    def trial(workers, each):
        with world.site() as site, Api() as api:
            api.serve(answer)
            site.start_coordinators()
            site.start_workers(workers, slots=each)
            site.write({"connections": {"api": {"type": "rest", "url": api.url, "concurrency": 32}},
                        "collections": {"t": {
                            "source": "api", "for_each": [{"part": n} for n in range(32)], "concurrency": 32,
                            "request": {"query": {"part": "${parent.part}", "after": "${page}"}},
                            "records": "body.items", "page": {"next": "body.next"}, "key": "id"}}})
            sample = measure([site.program, "sync"], cwd=site.folder, env=site.env)
            rows = 32 * PAGES * 20
            assert site.database.run("SELECT count(*), sum(id) FROM t") == [(rows, sum(range(rows)))]
            return sample

    compare(f"{32 * PAGES:,} pages of 100 ms", {"32 slots on 4 workers": lambda: trial(4, 8),
                                                "1 slot": lambda: trial(1, 1)})


def batches(world):
    with world.database() as small, world.database() as large:
        compare("Batches of 10 rows", {
            f"{count:,}": world.first_load(tools.tidemark, PLAIN, PLAIN.fill(source, count * 10), batch_rows=10)
            for count, source in ((1000, small), (10000, large))})


def rows(world):
    with world.database() as large:
        compare("Rows", {f"{ROWS:,}": world.first_load(tools.tidemark, PLAIN, world.plain),
                         f"{10 * ROWS:,}": world.first_load(tools.tidemark, PLAIN, PLAIN.fill(large, 10 * ROWS))},
                enough_s=2 * ENOUGH_S)


def live(world):
    with world.site() as site, world.database() as large:
        PLAIN.fill(large, 10 * ROWS)
        processes = site.start_coordinators() + site.start_workers()
        site.write({"connections": {"db": {"type": "postgres", "url": large.url}},
                    "collections": {"t": {"source": "db", "table": "t"}}})
        began = time.monotonic()
        with subprocess.Popen([site.program, "query", "t", "--json"], cwd=site.folder, env=site.env,
                              stdout=subprocess.PIPE) as query:
            query.stdout.readline()
            first, peak = time.monotonic() - began, 0
            for count, _ in enumerate(query.stdout, 2):
                if count % ROWS == ROWS // 2:
                    pids = [query.pid, *(pid for process in processes for pid in process.family())]
                    peak = max(memory_mib(pid, "VmHWM") for pid in pids)
        assert (query.returncode, count) == (0, 10 * ROWS)
        print(f"\nA live query of {count:,} rows: the first after {first:.2f} s, the last after "
              f"{time.monotonic() - began:.0f} s, with no process above {peak:.0f} MiB")


def idle(world):
    with world.site() as site:
        processes = site.start_coordinators() + site.start_workers()
        print(f"\nAn idle coordinator and worker: {sum(memory_mib(process.pid) for process in processes):.0f} MiB")


def arrivals(world, count=10):
    with world.site() as site, Kafka(events=1) as kafka:
        site.start_coordinators()
        site.start_workers()
        site.write({"defaults": {"schedule": "on_arrival"},
                    "connections": {"inbox": {"type": "files", "url": "."}, "bus": {"type": "kafka", "url": kafka.url}},
                    "collections": {"file": {"source": "inbox", "files": "*"},
                                    "message": {"source": "bus", "topic": "events"}}})
        site.run("apply")
        for name, send in {"file": lambda n: (site.files / f"{n}.csv").write_text(f"id\n{n}\n"),
                           "message": lambda n: kafka.send({"id": n})}.items():
            delays = []
            for n in range(count):
                time.sleep(0.13 * n)
                began = time.monotonic()
                send(n)
                wait_for(lambda: site.database.has(name) and len(site.database.contents(name)) > n)
                delays.append(time.monotonic() - began)
            print(f"\nFrom a {name} to its row: {statistics.median(delays):.1f} s, at most {max(delays):.1f} s")


def schedules(world, count=1000, minutes=10):
    with world.site() as site, world.database() as source:
        for n in range(count):
            source.run(f"CREATE TABLE t{n} (id int PRIMARY KEY, v int); "
                       f"INSERT INTO t{n} SELECT generate_series(1, 100), 0")
        coordinator, = site.start_coordinators()
        site.start_workers(2)
        site.write({"defaults": {"source": "db", "watermark": "xmin", "schedule": "* * * * *"},
                    "connections": {"db": {"type": "postgres", "url": source.url}},
                    "collections": {f"t{n}": {"table": f"t{n}"} for n in range(count)}})
        site.run("apply")
        first = site.database.value("SELECT max(due_at) FROM tidemark.schedule")
        end, answers = first + datetime.timedelta(minutes=minutes), []
        while time.time() < end.timestamp() - 2:
            source.run(f"UPDATE t{len(answers) % count} SET v = v + 1 WHERE id = 1")
            answers.append(measure([site.program, "status"], cwd=site.folder, env=site.env).seconds)
            time.sleep(1)
        (kept, slowest), = site.database.run(
            "SELECT count(*), max(finished_at - scheduled_for) FROM tidemark.run "
            "WHERE state = 'succeeded' AND scheduled_for >= %s AND scheduled_for < %s", first, end)
        print(f"\n{count:,} collections for {minutes} minutes: {count * minutes - kept} ticks missed; each run ended "
              f"within {slowest.total_seconds():.0f} s of its tick; status took {statistics.median(answers):.2f} s, "
              f"at most {max(answers):.2f} s; "
              f"the coordinator's peak was {memory_mib(coordinator.pid, 'VmHWM'):.0f} MiB")
