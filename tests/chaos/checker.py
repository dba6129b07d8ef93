"""What must hold at every moment, and what must hold once the writers have stopped."""
import collections
import contextlib
import threading
import time

import psycopg2

from tests.chaos import bank, outside
from tests.chaos.workload import COLLECTIONS, PROGRESS, STATIC_ROWS
from tests.harness.postgres import Database


class Violation(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Violation(message)


class Checker(threading.Thread):
    """`urls` has the databases `source`, `local` and `remote`. `others` is an Outside."""

    def __init__(self, urls, others):
        super().__init__(daemon=True)
        self.others = others
        self.urls, self.wanted, self.violation, self.looks, self.reached = urls, True, None, 0, {}
        self.balanced_states = set()

    @contextlib.contextmanager
    def sessions(self):
        with contextlib.ExitStack() as stack:
            yield {name: stack.enter_context(contextlib.closing(Database(url))) for name, url in self.urls.items()}

    def look(self, sessions, name, settings):
        table, source = settings["table"], sessions["source"]
        # In this order: whatever the checkpoint covers is in the target by now, and that is in the journal by then.
        snapshot = sessions["local"].value("SELECT value->>'snapshot' FROM tidemark.checkpoint WHERE collection = %s",
                                           name)
        (total, rows, progress), = sessions[settings["target"]].run(
            f"SELECT coalesce(sum(amount), 0), count(*), {PROGRESS.get(table, 0)} FROM {name}")
        require(total == 0 or table == "balances", f"{name} shows half a run: its amounts add up to {total}")
        require(table != "static" or rows % STATIC_ROWS == 0, f"{name} shows half a run: it has {rows} rows")
        if table in PROGRESS:
            (covered, written), = source.run("SELECT count(*) FILTER (WHERE pg_visible_in_snapshot(xid, %s)), count(*) "
                                             "FROM journal WHERE written = %s", snapshot, table)
            require(progress >= covered, f"{name} has {progress} transactions, and its checkpoint covers {covered}")
            require(progress <= written, f"{name} has {progress} transactions, and the source only {written}")
            require(progress >= self.reached.get(name, 0), f"{name} went back to an older state")
            self.reached[name] = progress
        self.looks += 1

    def look_outside(self, sessions, name, settings):
        covered = sessions["local"].value("SELECT (value->'p0')::int + (value->'p1')::int FROM tidemark.checkpoint "
                                          "WHERE collection = %s", name)
        (total, rows, versions), = sessions[settings["target"]].run(
            f"SELECT sum(amount), count(*), count(DISTINCT version) FROM {name}")
        require(total == 0 and rows == versions * (3 if "files" in settings else 1), f"{name} has half or twice a part")
        require(rows >= (covered or 0), f"{name} has {rows} messages, and its checkpoint covers {covered}")
        self.looks += 1

    def look_at_bank(self, sessions, name, settings):
        (sums, transfers), = sessions[settings["target"]].run(bank.SAMPLE)
        require(len(set(sums)) == 1, f"{name} does not balance: its tables add up to {sums}")
        require(transfers >= self.reached.get(name, 0), f"{name} went back to an older state")
        self.reached[name] = transfers
        self.balanced_states.add((name, transfers))
        self.looks += 1

    def look_at_all(self, sessions):
        for group, look in [(COLLECTIONS, self.look), (outside.COLLECTIONS, self.look_outside),
                            (bank.SETS, self.look_at_bank)]:
            for name, settings in group.items():
                time.sleep(0.01)
                with contextlib.suppress(psycopg2.errors.UndefinedTable):
                    look(sessions, name, settings)

    def run(self):
        while self.wanted and not self.violation:
            try:
                with self.sessions() as sessions:
                    while self.wanted:
                        self.look_at_all(sessions)
            except psycopg2.Error:
                time.sleep(0.1)
            except Violation as violation:
                self.violation = violation

    def compare(self, source_crashes):
        """For when the writers are still, and every collection has run since."""
        with self.sessions() as sessions:
            state = sessions["local"]
            for name, settings in COLLECTIONS.items():
                (succeeded, counted), = state.run(
                    "SELECT (SELECT count(*) FROM tidemark.run WHERE (collection, state) = (t.collection, 'succeeded'))"
                    ", runs_succeeded FROM tidemark.tally t WHERE collection = %s", name)
                require(succeeded == counted, f"{name} has a run that succeeded and was changed afterwards")
                expected = sessions["source"].contents(settings["table"]) * (succeeded if "into" in settings else 1)
                found = sessions[settings["target"]].contents(name)
                require(found == sorted(expected),
                        f"{name} has {len(found)} rows that are not the source's {len(expected)}")
            for name, expected in self.others.expected().items():
                found = sessions[outside.COLLECTIONS[name]["target"]].run(f"TABLE {name}")
                require(sorted(found) == sorted(expected),
                        f"{name} has {len(found)} rows that are not the source's {len(expected)}")
            for name, settings in bank.SETS.items():
                for table in bank.TABLES:
                    require(sessions[settings["target"]].contents(table) == sessions["source"].contents(table),
                            f"{table} of {name} differs from the source's")
            # A complete read would mend a loss, and so hide it. Only a crash of the source excuses one.
            complete_reads = state.run("SELECT collection, notices::text, id FROM tidemark.run "
                                       "WHERE state = 'succeeded' AND notices::text ~ 'all rows'")
            require(all("recovered from a crash" in notices for _, notices, _ in complete_reads), complete_reads)
            by_collection = collections.Counter(name for name, _, _ in complete_reads)
            require(max(by_collection.values(), default=0) <= source_crashes, complete_reads)
            require(not (odd := state.run("SELECT id, error FROM tidemark.run WHERE error_class <> 'transient'")), odd)
