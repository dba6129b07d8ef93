"""What must hold at every moment, and what must hold once the writers have stopped."""
import contextlib
import threading
import time

import psycopg2

from tests.chaos import bank, outside
from tests.chaos.workload import COLLECTIONS, PROGRESS, STATIC_ROWS
from tests.harness.postgres import Database

CHECKPOINT_SNAPSHOT = """
SELECT coalesce(value->'log', value)->>'snapshot' FROM tidemark.checkpoint WHERE collection = %s
"""
LOG_POSITIONS = """
SELECT c.collection, value->'log'->>'slot', (value->'log'->>'position')::pg_lsn - '0/0', extract(epoch FROM created_at)
FROM tidemark.checkpoint c JOIN tidemark.run r ON r.id = run_id WHERE value ? 'log' AND strpos(c.collection, '.') = 0
"""
COMPLETE_READS = """
SELECT notices::text FROM tidemark.run WHERE collection = %s AND state = 'succeeded' AND notices::text ~ 'all rows'
"""
# Whatever its notices say, a run has read more than the log's changes if it has found most of its rows unchanged.
LOG_RUNS = """
SELECT count(*) FILTER (WHERE NOT is_complete), count(*) FILTER (WHERE NOT is_complete AND is_cut),
       count(*) FILTER (WHERE is_complete)
FROM tidemark.run, LATERAL (SELECT notices::text ~ 'all rows' OR rows_unchanged > rows_read / 2 AS is_complete) kind
WHERE collection = ANY(%s) AND state = 'succeeded' AND rows_read > 0
"""
# The one fault that a run cannot mend, and must refuse, is a publication that leaves out some kinds of change.
LASTING_ERRORS = """
SELECT id, error FROM tidemark.run WHERE error_class <> 'transient' AND error !~ 'leaves out some kinds of change'
"""


class Violation(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Violation(message)


class Checker(threading.Thread):
    def __init__(self, world):
        super().__init__(daemon=True)
        self.world = world
        self.urls, self.wanted, self.violation, self.looks, self.reached = world.urls, True, None, 0, {}
        self.balanced_states = set()
        self.logged = [name for name, settings in world.collections.items() if settings.get("watermark") == "log"]

    def applied(self, group):
        """The names and settings of those collections of a group that the campaign runs."""
        return [(name, settings) for name, settings in group.items() if name in self.world.collections]

    @contextlib.contextmanager
    def sessions(self):
        with contextlib.ExitStack() as stack:
            yield {name: stack.enter_context(contextlib.closing(Database(url))) for name, url in self.urls.items()}

    def look(self, sessions, name, settings):
        table, source = settings["table"], sessions["source"]
        # In this order: whatever the checkpoint covers is in the target by now, and that is in the journal by then.
        snapshot = sessions["local"].value(CHECKPOINT_SNAPSHOT, name)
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
        sums, transfers = bank.sample(sessions[settings["target"]], settings["tables"], bank.schema_of(settings))
        require(len(set(sums)) == 1, f"{name} does not balance: its tables add up to {sums}")
        require(transfers >= self.reached.get(name, 0), f"{name} went back to an older state")
        self.reached[name] = transfers
        self.balanced_states.add((name, sums[0], transfers))
        self.looks += 1

    def look_at_slots(self, sessions):
        # In this order: whatever a slot has confirmed must be in a committed checkpoint by now.
        confirmed = dict(sessions["source"].run("SELECT slot_name, coalesce(confirmed_flush_lsn - '0/0', 0) "
                                                "FROM pg_replication_slots"))
        for name, slot, position, run_created_at in sessions["local"].run(LOG_POSITIONS):
            excess = confirmed.get(slot, 0) - position
            require(excess <= 0 or self.world.breaks.is_unseen_by(slot, run_created_at),
                    f"the slot of {name} is {excess} bytes past its checkpoint")
            self.looks += 1

    def look_at_all(self, sessions):
        for group, look in [(COLLECTIONS, self.look), (outside.COLLECTIONS, self.look_outside),
                            (bank.SETS, self.look_at_bank)]:
            for name, settings in self.applied(group):
                time.sleep(0.01)
                with contextlib.suppress(psycopg2.errors.UndefinedTable):
                    look(sessions, name, settings)
        self.look_at_slots(sessions)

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

    def compare(self):
        """For when the writers are still, and every collection has run since."""
        with self.sessions() as sessions:
            state = sessions["local"]
            for name, settings in self.applied(COLLECTIONS):
                (succeeded, counted), = state.run(
                    "SELECT (SELECT count(*) FROM tidemark.run WHERE (collection, state) = (t.collection, 'succeeded'))"
                    ", runs_succeeded FROM tidemark.tally t WHERE collection = %s", name)
                require(succeeded == counted, f"{name} has a run that succeeded and was changed afterwards")
                expected = sessions["source"].contents(settings["table"]) * (succeeded if "into" in settings else 1)
                found = sessions[settings["target"]].contents(name)
                require(found == sorted(expected),
                        f"{name} has {len(found)} rows that are not the source's {len(expected)}")
            for name, settings in self.applied(outside.COLLECTIONS):
                expected = self.world.outside.expected()[name]
                found = sessions[settings["target"]].run(f"TABLE {name}")
                require(sorted(found) == sorted(expected),
                        f"{name} has {len(found)} rows that are not the source's {len(expected)}")
            for name, settings in self.applied(bank.SETS):
                for table in settings["tables"]:
                    found = sessions[settings["target"]].contents(f"{bank.schema_of(settings)}.{table}")
                    require(found == sessions["source"].contents(table), f"{table} of {name} differs from the source's")
            self.check_complete_reads(state)
            require(not (odd := state.run(LASTING_ERRORS)), odd)

    def check_complete_reads(self, state):
        """One would mend a loss, and so hide it. Only a crash of the source or a break in the log excuses one."""
        slots = {name: slot for name, slot, _, _ in state.run(LOG_POSITIONS)}
        require(sorted(slots) == sorted(self.logged), f"only these collections follow the log: {list(slots)}")
        for name in self.world.collections:
            notices = state.column(COMPLETE_READS, name)
            after_crashes = sum("recovered from a crash" in each for each in notices)
            require(after_crashes <= self.world.servers["source"].crashes
                    and len(notices) - after_crashes <= self.world.breaks.counts[slots.get(name)],
                    f"{name} has read all rows more often than it had cause to: {notices}")

    def count_log_runs(self, state):
        """Of the runs that have read any row, most must have followed the log."""
        (followed, cut, complete), = state.run(LOG_RUNS, self.logged)
        require(followed > complete, f"only {followed} runs have followed the log, and {complete} have read all rows")
        return {"followed": followed, "of those, cut": cut, "complete reads": complete}
