"""One collection, between a source and a target of its own, as most scenarios need."""
import itertools
import json

numbers = itertools.count()


class Job:
    """By default it reads the connection `db`, and loads the table `copy` of the connection `warehouse`."""

    def __init__(self, site, source, target, api):
        self.site, self.source, self.target, self.api = site, source, target, api
        self.name = f"job{next(numbers)}"
        self.connections = {"db": {"type": "postgres", "url": source.url},
                            "warehouse": {"type": "postgres", "url": target.url},
                            "api": {"type": "rest", "url": api.url}}
        self.settings = {"source": "db", "target": "warehouse", "retries": 0}
        self.others = {}

    def write(self, **settings):
        """Settings add up from call to call, and None removes one."""
        self.settings = {name: value for name, value in {**self.settings, **settings}.items() if value is not None}
        into = self.settings.get("into", {})
        if not isinstance(into, list) and not {"tables", "staging"} & set(self.settings):
            into = {"table": "copy", **into}
        self.site.write({"connections": self.connections,
                         "collections": {self.name: {**self.settings, "into": into}, **self.others}})

    def sync(self, *flags, **settings):
        """Returns the run."""
        self.write(**settings)
        return self.site.json("sync", self.name, *flags)[0]

    def counts(self, *flags, **settings):
        """Syncs, and returns those of the run's row counts that are not zero."""
        run = self.sync(*flags, **settings)
        return {name[5:]: count for name, count in run.items() if name.startswith("rows_") and count}

    def state(self):
        return self.checkpoint(), self.target.has("copy") and self.target.contents("copy")

    def fails(self, *flags, status=1, notices=0, **settings):
        """Returns the one line of the error, which follows that many notices, having checked that nothing changed."""
        self.write(**settings)
        before = self.state()
        lines = self.site.run("sync", self.name, *flags, status=status).stderr.splitlines()
        assert self.state() == before
        assert len(lines) == notices + 1, lines
        return lines[-1]

    def start(self, coordinator=0, **settings):
        """Starts a run, and returns its id."""
        self.write(**settings)
        self.site.run("apply")
        return self.site.rpc("run.start", coordinator, collection=self.name)["run"]

    def query(self, *flags, **options):
        return self.site.run("query", self.name, *flags, **options)

    def rows(self, *flags):
        return [json.loads(line, parse_float=str) for line in self.query(*flags, "--json").stdout.splitlines()]

    def checkpoint(self):
        return self.site.database.value("SELECT value FROM tidemark.checkpoint WHERE collection = %s", self.name)

    def results(self, run, columns="rows_read"):
        return self.site.database.run(
            f"SELECT {columns} FROM tidemark.read_batch_result WHERE run_id = %s ORDER BY batch", run)

    def staging(self):
        return self.target.column("SELECT tablename FROM pg_tables WHERE tablename LIKE 'stage\\_%'")

    def assert_copied(self, relation="t"):
        assert self.target.contents("copy") == self.source.contents(relation)
