"""Writing a table to an API, 100 rows to a request."""
import shlex
import sys

from tests.bench import tools
from tests.bench.data import PLAIN
from tests.bench.timing import compare
from tests.harness.api import Api

POST_LINES = """import http.client, itertools, sys
while lines := list(itertools.islice(sys.stdin.buffer, 100)):
    server = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"))
    server.request("POST", "/bulk", b"[%s]" % b",".join(lines))
    server.getresponse().read()
"""


class Sender:
    """Trials that each check how many rows the API was sent."""

    def __init__(self, world, api, source, rows):
        self.world, self.api, self.source, self.rows = world, api, source, rows
        self.received = []
        api.serve(self.answer)

    def answer(self, request):
        self.received.append(request.body.count(b'{"id":'))
        self.api.requests.clear()
        return {}

    def run(self, site, rows_wanted, *command):
        self.received.clear()
        sample = tools.Job(site, None, "postgres", self.source.url).run(*command, **site.env)
        assert sum(self.received) == rows_wanted
        return sample

    def sync(self, site, rows_wanted):
        into = {"request": {"path": "/bulk"}, "batch_rows": 100}
        site.write({"connections": {"db": {"type": "postgres", "url": self.source.url},
                                    "api": {"type": "rest", "url": self.api.url}},
                    "collections": {"t": {"source": "db", "table": "t", "target": "api", "into": into}}})
        return self.run(site, rows_wanted, site.program, "sync")

    def script(self):
        with self.world.site() as site:
            return self.run(site, self.rows, "sh", "-c",
                            f"psql {self.source.url} -c 'COPY (SELECT to_json(t) FROM t) TO STDOUT' | "
                            f"{sys.executable} -c {shlex.quote(POST_LINES)} {self.api.url}")

    def first_run(self):
        with self.world.site() as site:
            return self.sync(site, self.rows)

    def later_run(self, site, changed_rows):
        self.source.run("UPDATE t SET quantity = quantity + 1 "
                        "WHERE id IN (SELECT id FROM t ORDER BY random() LIMIT %s)", changed_rows)
        return self.sync(site, changed_rows)


def write_back(world):
    for rows in 100_000, 1_000_000:
        with world.database() as source, Api() as api, world.site() as site:
            sender = Sender(world, api, PLAIN.fill(source, rows), rows)
            sender.sync(site, rows)
            compare(f"Writing back {rows:,} rows", {
                "COPY into a script that posts": sender.script,
                "Tidemark, the first run": sender.first_run,
                "Tidemark, nothing changed": lambda: sender.later_run(site, 0),
                "Tidemark, 1% changed": lambda: sender.later_run(site, rows // 100)})
