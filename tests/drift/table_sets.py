"""A seeded campaign of changes to the tables of sets and to their copies, with a comparison after every run.

Each set copies one schema. No change gives a run a reason to fail, so every run must succeed, and leave each copy equal
to its source. The copy of a table that has gone must stay as it was, and so must the target's foreign keys.
"""
import argparse
import collections
import itertools
import pathlib
import random
import shutil
import sys
import tempfile

import psycopg2

from tests.chaos.checker import Violation, require
from tests.harness.log import LogServer
from tests.harness.postgres import Server
from tests.harness.site import ROOT, Site

MOST_CHANGES_PER_ROUND = 8
CHANCE_OF_A_RUN_BY_NAME = 0.2
CHANCE_OF_AN_IDLE_RUN = 0.1
STEPS_SHOWN = 40


class TableSet:
    """A schema of the source, and its copy. A subclass says what its tables are, and how they change."""

    def __init__(self, game, name, **choices):
        self.game, self.name, self.choices, self.random = game, name, choices, game.random
        self.steps = []
        for database in game.source, game.target:
            database.run(f"CREATE SCHEMA {name}")

    def settings(self):
        return {"source": "db", "target": "warehouse", "tables": [f"{self.name}.*"], "into": {"schema": self.name},
                "batch_rows": 100, "allow_shrink": True, **self.choices}

    def change_the_watermark(self):
        """Only a set that began with the log moves, and it soon goes back."""
        if self.choices["watermark"] == "xmin" or self.random.random() < 0.3:
            self.choices["watermark"] = "log" if self.choices["watermark"] == "xmin" else "xmin"
            self.steps.append(f"watermark: {self.choices['watermark']}")
            self.game.apply_settings()

    def tables(self, database):
        return database.column("SELECT tablename FROM pg_tables WHERE schemaname = %s ORDER BY 1", self.name)

    def execute(self, side, sql):
        """Runs `sql` in the set's schema of the "source" or the "target"."""
        self.steps.append(f"{side}: {sql}")
        try:
            getattr(self.game, side).run(f"BEGIN; SET LOCAL search_path = {self.name}; {sql}; COMMIT")
        except psycopg2.errors.ObjectNotInPrerequisiteState as refusal:
            raise Violation(f"the application's write was refused: {refusal}") from None

    def some_rows(self):
        """SQL for a condition that a few rows meet."""
        return f"id % 7 = {self.random.randrange(7)}"

    def rows(self, database, table, where="true"):
        """With the source's columns, since a copy keeps those that its source has lost."""
        columns = ", ".join(self.game.source.types(f"{self.name}.{table}"))
        return database.contents(f"(SELECT {columns} FROM {self.name}.{table} WHERE {where})")

    def left_alone(self):
        """What a run must not change: the copies of the tables that have gone, and the foreign keys."""
        target = self.game.target
        gone = set(self.tables(target)) - set(self.tables(self.game.source))
        keys = target.run("SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
                          "WHERE connamespace = %s::regnamespace AND contype = 'f' ORDER BY 1", self.name)
        return {table: target.contents(f"{self.name}.{table}") for table in gone}, keys

    def run(self, table=None):
        """Runs the set, or one of its tables by its name, and judges the outcome."""
        game = self.game
        name = f"{self.name}.{table}" if table else self.name
        before = self.left_alone()
        run = game.site.await_run(game.site.rpc("run.start", collection=name)["run"])
        while run["state"] == "succeeded" and run["is_cut"]:
            game.counts["cut runs"] += 1
            run = game.site.await_run(run["next_runs"][0])
        self.steps.append(f"RUN {name} {run['state']}: {run['rows_read']} read. {run['error'] or run['notices']}")

        require(run["state"] == "succeeded", run["error"])
        for each in [table] if table else self.tables(game.source):
            require(game.target.has(f"{self.name}.{each}"), f"{each} has no copy")
            require(self.rows(game.target, each) == self.rows(game.source, each), f"{each} differs from its source")
        require(self.left_alone() == before, "the run has changed a foreign key, or the copy of a table that has gone")
        game.counts["runs by name" if table else "runs"] += 1
        return run


class LooseTables(TableSet):
    """Tables with a key and without, which come, go and trade places."""

    KEYS = ["PRIMARY KEY", "PRIMARY KEY", ""]

    def __init__(self, game, name, **choices):
        super().__init__(game, name, **choices)
        self.known = []  # the tables that the last run of the set has found
        for _ in range(4):
            self.create_a_table()
        self.changes = [*[self.insert_rows, self.update_rows, self.delete_rows] * 3, self.change_keys, self.truncate,
                        self.create_a_table, self.drop_a_table, self.swap_two_tables, self.replace_a_table,
                        self.add_a_column, self.damage_a_copy, self.damage_a_copy, self.store_large_values]
        if choices["watermark"] == "log":
            self.changes += [self.send_whole_rows, self.change_the_watermark]

    def pick(self):
        return self.random.choice(self.tables(self.game.source))

    def new_rows(self, count):
        first = self.game.next_number() * 1000
        return f"SELECT g, g % 5 FROM generate_series({first}, {first + count - 1}) g"

    def create_a_table(self):
        """It may have the name of one that has gone."""
        table = f"t{self.random.randrange(8)}"
        key = self.random.choice(self.KEYS)
        self.execute("source", f"CREATE TABLE IF NOT EXISTS {table} (id bigint {key}, n int); "
                               f"INSERT INTO {table} {self.new_rows(self.random.choice([0, 10, 10, 300]))}")

    def drop_a_table(self):
        if len(self.tables(self.game.source)) > 2:
            self.execute("source", f"DROP TABLE {self.pick()}")

    def swap_two_tables(self):
        one, other = self.pick(), self.pick()
        if one != other:
            self.execute("source", f"ALTER TABLE {one} RENAME TO spare; ALTER TABLE {other} RENAME TO {one}; "
                                   f"ALTER TABLE spare RENAME TO {other}")

    def replace_a_table(self):
        table = self.pick()
        self.execute("source", f"CREATE TABLE spare (LIKE {table} INCLUDING ALL); "
                               f"INSERT INTO spare SELECT * FROM {table} WHERE NOT {self.some_rows()}; "
                               f"DROP TABLE {table}; ALTER TABLE spare RENAME TO {table}")

    def truncate(self):
        table = self.pick()
        self.execute("source", f"TRUNCATE {table}; INSERT INTO {table} {self.new_rows(self.random.choice([0, 10]))}")

    def add_a_column(self):
        number = self.random.randrange(3)
        self.execute("source", f"ALTER TABLE {self.pick()} ADD IF NOT EXISTS c{number} int DEFAULT {number}")

    def store_large_values(self):
        """They are stored out of line, so the log leaves them out of the updates that follow."""
        table = self.pick()
        self.execute("source", f"ALTER TABLE {table} ADD IF NOT EXISTS body text; "
                               f"UPDATE {table} SET body = (SELECT string_agg(md5(id || ' ' || n || ' ' || g), '') "
                               f"FROM generate_series(1, 100) g) WHERE {self.some_rows()}")

    def send_whole_rows(self):
        """A table with no key was polled until now."""
        self.execute("source", f"ALTER TABLE {self.pick()} REPLICA IDENTITY FULL")

    def insert_rows(self):
        self.execute("source", f"INSERT INTO {self.pick()} {self.new_rows(self.random.randint(1, 10))}")

    def update_rows(self):
        self.execute("source", f"UPDATE {self.pick()} SET n = n + 1 WHERE {self.some_rows()}")

    def delete_rows(self):
        self.execute("source", f"DELETE FROM {self.pick()} WHERE {self.some_rows()}")

    def change_keys(self):
        self.execute("source", f"UPDATE {self.pick()} SET id = -id WHERE {self.some_rows()}")

    def damage_a_copy(self):
        table = self.pick()
        damage = self.random.choice([f"UPDATE {table} SET n = -1 WHERE {self.some_rows()}",
                                     f"DELETE FROM {table} WHERE {self.some_rows()}", f"TRUNCATE {table}",
                                     f"INSERT INTO {table} (id, n) {self.new_rows(1)}", f"DROP TABLE {table}"])
        if table in self.tables(self.game.target):
            self.execute("target", damage)

    def play_round(self):
        present = [table for table in self.tables(self.game.source) if table in self.known]
        if present and self.random.random() < CHANCE_OF_A_RUN_BY_NAME:
            self.run(self.random.choice(present))
            return
        self.run()
        self.known = self.tables(self.game.source)


class Histories(LooseTables):
    """Tables whose copies keep every version. The current ones must equal the source, and the others never change."""

    KEYS = ["PRIMARY KEY"]
    OVERLAPS = """
        SELECT id FROM (SELECT id, _tidemark_valid_from AS since, coalesce(_tidemark_valid_to, 'infinity') AS until,
                               lead(_tidemark_valid_from) OVER (PARTITION BY id ORDER BY _tidemark_valid_from) AS next
                        FROM {}) versions
        WHERE until <= since OR next < until"""

    def __init__(self, game, name, **choices):
        # The rows that commits have left since the last run, or None if the next run may have to read a table whole.
        self.committed = None
        super().__init__(game, name, **choices, into={"schema": name, "mode": "history"})
        self.changes = [change for change in self.changes if change != self.damage_a_copy]
        self.changes += [self.insert_rows, self.update_rows, self.delete_rows] * 10

    def rows(self, database, table, where="true"):
        if database is self.game.target:
            where = "_tidemark_valid_to IS NULL"
        return super().rows(database, table, where)

    def gather(self, database, columns, where="true"):
        """The rows of all tables, each with its table's name in front."""
        return {(table, *row) for table in self.tables(database)
                for row in database.run(f"SELECT {columns} FROM {self.name}.{table} WHERE {where}")}

    def closed_versions(self):
        return self.gather(self.game.target, "id, n, _tidemark_valid_from, _tidemark_valid_to",
                           "_tidemark_valid_to IS NOT NULL")

    def execute(self, side, sql):
        super().execute(side, sql)
        if not sql.startswith(("INSERT", "UPDATE", "DELETE")):
            self.committed = None
        elif self.committed is not None:
            self.committed |= self.gather(self.game.source, "id, n")

    def change_the_watermark(self):
        super().change_the_watermark()
        self.committed = None

    def run(self, table=None):
        before = self.closed_versions()
        run = super().run(table)
        require(before <= self.closed_versions(), "the run has changed or removed a closed version")
        for each in self.tables(self.game.target):
            ids = self.game.target.column(self.OVERLAPS.format(f"{self.name}.{each}"))
            require(not ids, f"{each} has versions that overlap or have no length, with the ids {ids}")

        follows_log = not table and self.choices["watermark"] == "log"
        if follows_log and self.committed:
            lost = self.committed - self.gather(self.game.target, "id, n")
            require(not lost, f"these committed states have no version: {sorted(lost)[:5]}")
            self.game.counts["runs that had to keep every state"] += 1
        self.committed = set() if follows_log else None
        return run


class LinkedTables(TableSet):
    """Teams and people that refer to each other, and notes with no key. The target's foreign keys keep changing."""

    TABLES = """CREATE TABLE teams (id bigint PRIMARY KEY, code bigint UNIQUE DEFERRABLE, leader bigint);
                CREATE TABLE people (id bigint PRIMARY KEY, team bigint, team_code bigint);
                CREATE TABLE notes (id bigint, person bigint)"""
    KEYS = [("teams", "leader", "people (id)"), ("people", "team", "teams (id)"), ("notes", "person", "people (id)"),
            ("people", "team_code", "teams (code)")]
    ACTIONS = ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL"]

    def __init__(self, game, name, **choices):
        super().__init__(game, name, **choices)
        self.execute("source", f"{self.TABLES}; ALTER TABLE notes REPLICA IDENTITY FULL")
        self.execute("target", self.TABLES.replace(" DEFERRABLE", ""))
        for key in self.KEYS:
            self.change_a_foreign_key(key)
        self.changes = [*[self.found_a_team] * 4, self.close_teams, self.move_people, self.renumber_teams,
                        self.swap_codes, self.change_a_foreign_key, self.damage_a_copy]

    def change_a_foreign_key(self, key=None):
        table, column, parent = key or self.random.choice(self.KEYS)
        on_delete, on_update = self.random.choices(self.ACTIONS, k=2)
        timing = self.random.choice(["", "", "DEFERRABLE", "DEFERRABLE INITIALLY DEFERRED"])
        self.execute("target", f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {column}, ADD CONSTRAINT {column} "
                               f"FOREIGN KEY ({column}) REFERENCES {parent} ON DELETE {on_delete} "
                               f"ON UPDATE {on_update} {timing}")

    def found_a_team(self):
        team = self.game.next_number() * 10
        self.execute("source", f"INSERT INTO teams VALUES ({team}, {team}, {team}); "
                               f"INSERT INTO people SELECT {team} + g, {team}, {team} FROM generate_series(0, 2) g; "
                               f"INSERT INTO notes VALUES ({team}, {team}), ({team}, {team} + 1)")

    def close_teams(self):
        self.execute("source", f"DELETE FROM teams WHERE {self.some_rows()}; "
                               "DELETE FROM people WHERE team NOT IN (SELECT id FROM teams); "
                               "UPDATE people SET team_code = NULL WHERE team_code NOT IN (SELECT code FROM teams); "
                               "UPDATE teams SET leader = NULL WHERE leader NOT IN (SELECT id FROM people); "
                               "DELETE FROM notes WHERE person NOT IN (SELECT id FROM people)")

    def move_people(self):
        self.execute("source", f"UPDATE people SET team = (SELECT max(id) FROM teams) WHERE {self.some_rows()}")

    def renumber_teams(self):
        self.execute("source", f"WITH moved AS (UPDATE teams SET id = -id WHERE {self.some_rows()} RETURNING id) "
                               "UPDATE people SET team = -team WHERE -team IN (TABLE moved)")

    def swap_codes(self):
        """The people keep their codes, and so their table does not change."""
        self.execute("source", "UPDATE teams SET code = low + high - code "
                               "FROM (SELECT min(code) AS low, max(code) AS high FROM teams) ends "
                               "WHERE code IN (low, high)")

    def damage_a_copy(self):
        self.execute("target", self.random.choice([f"DELETE FROM notes WHERE {self.some_rows()}",
                                                   f"UPDATE people SET team = NULL WHERE {self.some_rows()}",
                                                   "TRUNCATE teams, people, notes"]))

    def play_round(self):
        self.run()


SETS = {
    "loose_together": (LooseTables, {"watermark": "xmin", "land": "together"}),
    "linked_together": (LinkedTables, {"watermark": "xmin", "land": "together"}),
    "loose_each": (LooseTables, {"watermark": "xmin", "land": "each"}),
    "linked_each": (LinkedTables, {"watermark": "xmin", "land": "each"}),
    "loose_logged": (LooseTables, {"watermark": "log"}),
    "linked_logged": (LinkedTables, {"watermark": "log"}),
    "linked_cut": (LinkedTables, {"watermark": "log", "log_bytes_per_run": 131072}),
    "histories": (Histories, {"watermark": "log"}),
}


class Game:
    def __init__(self, site, source, target, seed, only_log):
        self.site, self.source, self.target, self.random = site, source, target, random.Random(seed)
        self.numbers = itertools.count(1)
        self.counts = collections.Counter()
        self.changes = 0
        self.sets = [kind(self, name, **choices) for name, (kind, choices) in SETS.items()
                     if not only_log or choices["watermark"] == "log"]
        self.apply_settings()

    def apply_settings(self):
        self.site.write({"connections": {"db": {"type": "postgres", "url": self.source.url},
                                         "warehouse": {"type": "postgres", "url": self.target.url}},
                         "collections": {each.name: each.settings() for each in self.sets}})
        self.site.run("apply")

    def next_number(self):
        return next(self.numbers)

    def play_round(self, table_set):
        for change in self.random.choices(table_set.changes, k=self.random.randint(1, MOST_CHANGES_PER_ROUND)):
            change()
            self.counts[change.__name__] += 1
            self.changes += 1
        table_set.play_round()

        if self.random.random() < CHANCE_OF_AN_IDLE_RUN:
            table_set.run()
            require(table_set.run()["rows_read"] == 0, "a run has read rows, although nothing had changed")


def campaign(folder, program, seed, changes, only_log=False):
    """Raises Violation, or returns what happened."""
    with (LogServer() as source_server, Server() as server,
          Site(folder, server.create_database(), program, quiet=True) as site):
        site.start_coordinators(lease="60s")
        site.start_workers()
        game = Game(site, source_server.create_database(), server.create_database(), seed, only_log)
        for table_set in itertools.cycle(game.sets):
            if game.changes >= changes:
                break
            try:
                game.play_round(table_set)
            except Violation as violation:
                steps = "\n".join(table_set.steps[-STEPS_SHOWN:])
                raise Violation(f"seed {seed}, after {game.changes} changes, in {table_set.name}: {violation}\n"
                                f"The steps that led to it:\n{steps}") from None
        return dict(game.counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--changes", type=int, default=3000)
    parser.add_argument("--program", type=pathlib.Path, default=ROOT / "build/chaos/tidemark")
    parser.add_argument("--only", choices=["log"], help="leaves out the sets that do not begin with the log")
    options = parser.parse_args()

    folder = tempfile.mkdtemp(prefix="tidemark-drift-")
    try:
        outcome = campaign(folder, options.program.resolve(), options.seed, options.changes, options.only == "log")
    except Violation as violation:
        sys.exit(f"VIOLATION: {violation}\nThe logs are in {folder}")
    print(f"table sets: {outcome}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
