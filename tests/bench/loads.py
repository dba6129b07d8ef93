"""Loads, beside their floors and the peers."""
import contextlib
import functools
import itertools

from tests.bench import tools
from tests.bench.data import PLAIN, UNFRIENDLY
from tests.bench.timing import compare
from tests.bench.world import ROWS

MERGERS = {"Tidemark": tools.tidemark, "dlt": tools.dlt, "Sling": tools.sling, "ingestr": tools.ingestr}


def table(world):
    loaders = {"Binary COPY pipe": tools.copy_pipe, **MERGERS, "pgcopydb": tools.pgcopydb, "pgloader": tools.pgloader}
    return compare("Table to table", {name: world.first_load(tool, PLAIN, world.plain)
                                      for name, tool in loaders.items()})


def rest(world):
    url = world.api_of(world.plain)
    return compare("REST to table", {
        "\\copy": world.first_load(tools.psql_copy, PLAIN, world.plain, "files", world.csv_of(world.plain)),
        **{name: world.first_load(MERGERS[name], PLAIN, world.plain, "rest", url) for name in ("Tidemark", "dlt")}})


def csv(world):
    loaders = {"\\copy": tools.psql_copy, **MERGERS, "pgloader": tools.pgloader}
    path = world.csv_of(world.plain)
    return compare("CSV to table", {name: world.first_load(tool, PLAIN, world.plain, "files", path)
                                    for name, tool in loaders.items()})


def unfriendly(world):
    with world.database() as source:
        load = functools.partial(world.first_load, data=UNFRIENDLY, table=UNFRIENDLY.fill(source, ROWS // 2))
        compare("Unfriendly, table to table", {"Binary COPY pipe": load(tools.copy_pipe),
                                               "Tidemark": load(tools.tidemark), "pgcopydb": load(tools.pgcopydb)})
        compare("Unfriendly, REST to table", {
            "\\copy": load(tools.psql_copy, kind="files", source=world.csv_of(source)),
            "Tidemark": load(tools.tidemark, kind="rest", source=world.api_of(source))})


def changes(world):
    with contextlib.ExitStack() as stack:
        source = PLAIN.fill(stack.enter_context(world.database()), ROWS)
        jobs = {}
        for name, tool in MERGERS.items():
            site, target = stack.enter_context(world.site()), stack.enter_context(world.database())
            jobs[name] = tools.Job(site, target, "postgres", source.url, is_incremental=True)
            tool(jobs[name])
            target.run("VACUUM ANALYZE")
        world.server.admin("CHECKPOINT")

        def trial(name, change=None):
            if change and name == "Tidemark":  # which begins each round
                source.run(change)
            sample = MERGERS[name](jobs[name])
            assert PLAIN.checksum(jobs[name].target) == PLAIN.checksum(source), f"{name} loaded other values"
            return sample

        compare("Nothing new", {name: functools.partial(trial, name) for name in ("Tidemark", "dlt")})
        change = "UPDATE t SET quantity = quantity + 1, updated_at = date_trunc('second', now()) WHERE id % 100 = 0"
        compare("1% changed", {name: functools.partial(trial, name, change) for name in MERGERS})

        job, versions = jobs["Tidemark"], "SELECT sum(hashtextextended(ctid || ' ' || xmin, 0)) FROM t"
        before = job.target.value(versions)
        compare("Full re-read, no row rewritten", {
            "Tidemark": lambda: job.run(job.site.program, "sync", "--full", **job.site.env)})
        assert job.target.value(versions) == before


def deletes(world):
    """The floor copies the source's keys, and deletes the rows that have none of them."""
    with world.database() as source, world.database() as target, world.database() as by_hand, world.site() as site:
        PLAIN.fill(source, ROWS)
        PLAIN.fill(by_hand, ROWS)
        job = tools.Job(site, target, "postgres", source.url, is_incremental=True)
        floor = tools.Job(site, by_hand, "postgres", source.url)
        tools.tidemark(job)
        target.run("VACUUM ANALYZE")
        world.server.admin("CHECKPOINT")
        remainders = itertools.count(1)

        def by_keys():
            source.run(f"DELETE FROM t WHERE id % 100 = {next(remainders)}")
            source.run("VACUUM t")
            return tools.delete_by_keys(floor)

        def by_tidemark():
            sample = tools.tidemark(job)
            assert PLAIN.checksum(target) == PLAIN.checksum(source) == PLAIN.checksum(by_hand)
            return sample

        def after_a_quiet_run():
            """A run that follows one with no deletes counts first, and is then planned again to list the keys."""
            tools.tidemark(job)
            by_keys()
            return by_tidemark()

        compare("1% deleted, as before the last run", {"Keys only": by_keys, "Tidemark": by_tidemark})
        compare("1% deleted, and none before the last run", {"Tidemark": after_a_quiet_run})


def rejects(world):
    """Five of the rows cannot be cast, or break a constraint."""
    def load(settings, constraint=None):
        def trial():
            with world.site() as site, world.database() as target:
                if constraint:
                    target.run(f"{PLAIN.create()}; ALTER TABLE t ADD CHECK ({constraint})")
                world.server.admin("CHECKPOINT")
                sample = tools.tidemark(tools.Job(site, target, "postgres", world.plain.url, settings=settings))
                kept, = target.run("SELECT (SELECT count(*) FROM t), count(*) FROM tidemark_load.dead_letter")
                assert kept == ((ROWS - 5, 5) if "max_rejected" in settings else (ROWS, 0))
                return sample
        return trial

    def casting(every):
        columns = {**{name: name for name in PLAIN.columns}, "quantity": f"quantity / sign(id % {every})::int"}
        return {"into": {"projection": columns}}
    compare("A projection", {"Clean": load(casting(2 * ROWS)),
                             "5 bad rows": load({**casting(ROWS // 5), "max_rejected": 10})})
    compare("A constraint", {"Clean": load({}, "id > 0"),
                             "5 bad rows": load({"max_rejected": 10}, f"id % {ROWS // 5} > 0")})
