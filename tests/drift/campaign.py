"""A seeded campaign of changes to sources, targets and settings, with a comparison after every run.

Each round makes some changes to a few collections, and runs them. A run must leave a copy that equals its source, or
fail for a cause that the campaign's model allows and leave the copy as it was. The campaign then does what the error
asks for, and runs the collection again.

The seed fixes the changes. Only what a crash of the source loses also depends on timing.
"""
import argparse
import collections
import pathlib
import random
import shutil
import signal
import sys
import tempfile

from tests.chaos.checker import Violation, require
from tests.drift import checker, setting_changes, source_changes, target_changes  # noqa: F401, they fill the deck
from tests.drift.checker import Copy
from tests.drift.collection import Effect
from tests.drift.deck import deal
from tests.drift.tables import MaterializedView
from tests.drift.world import World
from tests.harness.site import ROOT, send
from tests.harness.waiting import wait_for

COLLECTIONS_PER_ROUND = 3
MOST_CHANGES_PER_ROUND = 30
CHANCE_OF_A_LATE_COMMIT = 0.08
CHANCE_OF_A_CHANGE_IN_MID_RUN = 0.15
CHANCE_OF_A_VERIFICATION = 0.1
LOG_STEPS = ["log.prepared", "log.reading", "log.read"]
MID_RUN_STEPS = ["plan", "read", "read.done", "publish"]
CHANGES_PER_REPORT = 500
RUNS_SHOWN = 3


class Attempt:
    """One run, with what the campaign saw before it."""

    def __init__(self, world, collection, allow_shrink=False):
        self.collection = collection
        self.allow_shrink = allow_shrink
        if collection.may_await_writers():
            world.commit_late()
        self.before = Copy.read(world.target, collection.name)
        # The states that the source has had during the run. The copy may equal any one of them.
        self.moments = [collection.table.visible_rows()]
        self.run_id = world.site.rpc("run.start", collection=collection.name, allow_shrink=allow_shrink)["run"]


class Campaign:
    def __init__(self, world, without=()):
        self.world = world
        self.random = world.random
        self.without = without
        self.deck = deal(world.random, world.collections, without)
        self.changes = collections.Counter()
        self.outcomes = collections.Counter()
        self.suspect = None  # the collection that is being judged

    def play_round(self, most_changes):
        world = self.world
        chosen = self.random.sample(world.collections, COLLECTIONS_PER_ROUND)
        for collection in chosen:
            collection.table.commit_late()
        for _ in range(self.random.randint(1, most_changes)):
            self.make_change(next(self.deck), chosen)

        for collection in chosen:
            if self.random.random() < CHANCE_OF_A_LATE_COMMIT:
                self.start_late_commit(collection)

        self.suspect = None
        world.apply_settings()
        if self.random.random() < CHANCE_OF_A_CHANGE_IN_MID_RUN and not chosen[-1].table.late:
            self.run_with_a_change(chosen.pop())
        self.run_together(chosen)

    def make_change(self, change, chosen):
        """Makes the change to one of `chosen` if it suits any, or else to a collection that a later round runs."""
        suited = [each for each in chosen if change.suits(each)]
        if change.effect not in (Effect.NOTHING_LOST, Effect.ROWS):
            # A complete read would hide the faults of an incremental one, so the others are spared its causes.
            suited = suited[:1]
        collection = self.random.choice(suited or [each for each in self.world.collections if change.suits(each)])
        collection.table.commit_late()

        self.world.note(collection.name, change.name)
        if change.make(self.world, collection) is False:
            self.world.note(collection.name, "  there was nothing to change")
            return
        collection.effects.add(change.effect)
        self.changes[change.name] += 1

    def start_late_commit(self, collection):
        if isinstance(collection.table, MaterializedView) or "start_a_late_commit" in self.without:
            return
        self.world.note(collection.name, "start_a_late_commit")
        source_changes.start_a_late_commit(self.world, collection)
        self.changes["start_a_late_commit"] += 1

    def run_together(self, chosen):
        """Those that follow the log run alone, since they may need the open transactions of all tables to commit."""
        for attempt in [Attempt(self.world, collection) for collection in chosen if collection.watermark != "log"]:
            self.see_through(attempt)
        for collection in chosen:
            if collection.watermark == "log":
                self.see_through(Attempt(self.world, collection))
                if self.random.random() < CHANCE_OF_A_VERIFICATION:
                    self.verify(collection)

    def verify(self, collection):
        """The copy has just been found right, so Tidemark must find the same."""
        self.world.note(collection.name, "verify")
        process = self.world.site.start("verify", collection.name)
        require(process.wait(60) == 0, f"a right copy has failed its verification: {process.output()}")
        self.outcomes["verified"] += 1

    def run_with_a_change(self, collection):
        """Stops the run at one of its steps, and meanwhile changes the rows of the source or of the copy."""
        world, site = self.world, self.world.site
        step = self.random.choice(MID_RUN_STEPS + LOG_STEPS * (collection.watermark == "log"))
        make = self.random.choice(source_changes.DURING_A_RUN + target_changes.DURING_A_RUN)
        if make in target_changes.DURING_A_RUN:
            collection.effects.add(Effect.REREAD)

        site.arm(step)
        attempt = Attempt(world, collection)
        armed = site.breakpoints / step
        wait_for(lambda: not armed.exists() or site.rpc("run.get", run=attempt.run_id)["finished_at"])
        if armed.exists():
            armed.unlink()
            self.see_through(attempt)
            return

        stopped = site.await_hit(step)
        world.note(collection.name, f"{make.__name__}, while the run is at the step {step}")
        make(world, collection)
        self.changes["in mid-run"] += 1
        attempt.before = Copy.read(world.target, collection.name)
        attempt.moments.append(collection.table.visible_rows())
        send(stopped, signal.SIGCONT)

        self.see_through(attempt)
        collection.effects.add(Effect.ROWS)

    def see_through(self, attempt):
        """Judges a run. After a failure with a right cause, applies the remedy, and goes on until a run succeeds."""
        world, collection = self.world, attempt.collection
        self.suspect = collection
        while cause := self.judge(attempt):
            self.outcomes[f"failed: {cause.name}"] += 1
            world.note(collection.name, f"remedy for: {cause.name}")
            if cause.name == "repeated key":
                collection.key = None
                world.apply_settings()
            elif cause.name == "rows of unknown origin":
                collection.missing = "delete"
                world.apply_settings()
            elif cause.name == "column of unknown origin":
                target_changes.alter(world, collection, f"ALTER TABLE {collection.name} DROP {cause.column}")
            elif cause.name == "own unique index":
                target_changes.alter(world, collection, f"DROP INDEX {checker.UNIQUE_INDEX.format(collection.name)}")
            attempt = Attempt(world, collection, attempt.allow_shrink or cause.name == "shrink guard")

    def await_runs(self, attempt):
        """Returns the attempt's run, and any that have gone on from it because its backlog was cut."""
        runs = [self.world.site.await_run(attempt.run_id)]
        while runs[-1]["state"] == "succeeded" and runs[-1]["is_cut"]:
            runs.append(self.world.site.await_run(runs[-1]["next_runs"][0]))
        self.outcomes["cut"] += len(runs) - 1
        return runs

    def judge(self, attempt):
        """Returns the cause of a run that was right to fail, or None for one that was right to succeed."""
        world, collection, before = self.world, attempt.collection, attempt.before
        *cut_runs, run = self.await_runs(attempt)
        after = Copy.read(world.target, collection.name)
        if cut_runs:
            world.note(collection.name, f"cut runs have read {[each['rows_read'] for each in cut_runs]} rows")
        # Only the copy before the first of them is known, so a row cannot be followed through the states between.
        is_one_step = not any(each["rows_written"] + each["rows_deleted"] for each in cut_runs)
        world.note(collection.name, f"RUN {run['id']} {run['state']}: {run['rows_read']} read, {run['rows_written']} "
                                    f"written, {run['rows_deleted']} deleted. {run['error'] or run['notices'] or ''}")

        causes = [checker.causes_of_failure(collection, rows, before, attempt.allow_shrink) for rows in attempt.moments]
        if run["state"] != "succeeded":
            cause = checker.find_cause(run, sum(causes, []))
            if is_one_step:
                checker.check_untouched(before, after)
            return cause

        differences = [checker.difference(collection, rows, after) for rows in attempt.moments]
        require(None in differences, differences[0])
        moment = differences.index(None)
        for cause in causes[moment]:
            require(not (cause.is_certain and is_one_step), f"the run succeeded, but had to fail for: {cause.name}")
        checker.check_columns(collection, before, after)
        if is_one_step:
            checker.check_surviving_rows(collection, before, after)

        self.outcomes["succeeded"] += 1
        is_incremental = len(attempt.moments) == 1 and checker.check_reading(collection, attempt.moments[0], run)
        collection.record_success(attempt.moments[0])
        has_slot = checker.check_slot(world, collection)
        self.outcomes["had to be incremental"] += is_incremental
        self.outcomes["had to follow the log"] += is_incremental and has_slot

        # The next run may read back to where any open transaction of the same server began, unless it has a slot.
        if any(each.table.late and each.table.connection == collection.table.connection for each in world.collections):
            collection.effects.add(Effect.ROWS if has_slot else Effect.REREAD)
        return None

    def recent_steps(self):
        """What was done to the suspect, or to all collections, over its last few runs."""
        name = self.suspect and self.suspect.name
        lines = [text for owner, text in self.world.steps if owner in (name, None)]
        runs = [place for place, text in enumerate(lines) if text.startswith("RUN")]
        first = runs[-RUNS_SHOWN] if len(runs) >= RUNS_SHOWN else 0
        return "\n".join(text if len(text) <= 400 else f"{text[:400]}…" for text in lines[first:])


def campaign(folder, program, seed, changes, without=(), only_log=False):
    """Raises Violation, or returns what happened."""
    with World() as world:
        world.build(folder, program, random.Random(seed), only_log)
        game = Campaign(world, without)
        try:
            world.apply_settings()
            game.run_together(world.collections)
            reported = 0
            while (made := game.changes.total()) < changes:
                if made >= reported + CHANGES_PER_REPORT:
                    print(f"{made} changes: every run was right", flush=True)
                    reported += CHANGES_PER_REPORT
                game.play_round(min(MOST_CHANGES_PER_ROUND, changes - made))

            # Some collections have changes that no run has seen yet.
            world.commit_late()
            world.apply_settings()
            game.run_together(world.collections)
        except Violation as violation:
            subject = game.suspect.name if game.suspect else "the settings"
            raise Violation(f"seed {seed}, after {game.changes.total()} changes, in {subject}: {violation}\n"
                            f"The steps that led to it:\n{game.recent_steps()}") from None
        require(all(process.poll() is None for process in world.processes), "a process died by itself")
        return {"changes": dict(game.changes), "runs": dict(game.outcomes)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--changes", type=int, default=10000)
    parser.add_argument("--program", type=pathlib.Path, default=ROOT / "build/chaos/tidemark")
    parser.add_argument("--without", nargs="+", default=[], metavar="CHANGE",
                        help="kinds of change to leave out, as when narrowing down a violation")
    parser.add_argument("--only", choices=["log"], help="leaves out the collections that do not begin with the log")
    options = parser.parse_args()

    folder = tempfile.mkdtemp(prefix="tidemark-drift-")
    try:
        outcome = campaign(folder, options.program.resolve(), options.seed, options.changes, options.without,
                           options.only == "log")
    except Violation as violation:
        sys.exit(f"VIOLATION: {violation}\nAll steps, and the logs, are in {folder}")
    for name, counts in outcome.items():
        print(f"{name}: {counts}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
