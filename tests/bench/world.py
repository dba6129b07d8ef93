"""One durable PostgreSQL for sources, targets and state."""
import contextlib
import functools
import os
import subprocess
import tempfile

from tests.bench import tools
from tests.bench.data import PLAIN
from tests.harness.api import Api, reply
from tests.harness.postgres import Server
from tests.harness.site import ROOT, SECRETS, Site

ROWS = 1_000_000
PAGE_ROWS = 1000
DURABLE = {"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "8GB", "max_locks_per_transaction": 512}


class World(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.server = self.enter_context(Server(DURABLE))

    @contextlib.contextmanager
    def database(self):
        database = self.server.create_database()
        yield database
        self.server.drop_database(database)

    @contextlib.contextmanager
    def site(self):
        with tempfile.TemporaryDirectory() as folder, self.database() as state, \
                Site(folder, state, ROOT / "build/tidemark", quiet=True) as site:
            site.env = {**SECRETS, "TIDEMARK_DATABASE_URL": state.url}
            site.run("migrate")
            yield site

    @functools.cached_property
    def plain(self):
        return PLAIN.fill(self.server.create_database(), ROWS)

    def csv_of(self, source):
        path = os.path.join(self.enter_context(tempfile.TemporaryDirectory()), "t.csv")
        subprocess.run(["psql", "-q", source.url, "-c", f"\\copy t TO {path} (FORMAT csv, HEADER)"], check=True)
        return path

    def api_of(self, source):
        """One chain of pages, so that nothing can be fetched in parallel."""
        items = source.column(f"SELECT string_agg(row, ',') FROM (SELECT to_json(t)::text AS row, "
                              f"(row_number() OVER () - 1) / {PAGE_ROWS} AS page FROM t) t GROUP BY page ORDER BY page")
        nexts = [f'"t{n}"' for n in range(1, len(items))] + ["null"]
        pages = [f'{{"items":[{rows}],"next":{token}}}'.encode() for rows, token in zip(items, nexts)]
        api = self.enter_context(Api())
        api.serve(lambda request: reply(pages[int(request.query.get("after", "t0")[1:])]))
        return api.url

    def first_load(self, tool, data, table, kind="postgres", source=None, **settings):
        """A trial that loads a new target, and checks it against `table`."""
        expected = data.checksum(table)

        def trial():
            with self.site() as site, self.database() as target:
                if tool in (tools.copy_pipe, tools.psql_copy) or (tool, kind) == (tools.pgloader, "files"):
                    target.run(data.create())
                self.server.admin("CHECKPOINT")
                sample = tool(tools.Job(site, target, kind, source or table.url, settings=settings))
                assert data.checksum(target) == expected, f"{tool.__name__} loaded other values"
                return sample
        return trial
