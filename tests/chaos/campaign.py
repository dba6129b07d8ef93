"""A seeded campaign of faults against a cluster whose sources are being written to.

The seed fixes the writes and the draws of faults. Where each fault lands also depends on timing.
"""
import argparse
import collections
import contextlib
import heapq
import itertools
import pathlib
import random
import shutil
import signal
import sys
import tempfile
import time

from tests.chaos import faults, log_faults
from tests.chaos.bank import Bank
from tests.chaos.checker import Checker, Violation, require
from tests.chaos.workload import Writer
from tests.chaos.world import World
from tests.harness.site import ROOT, send

WEIGHTS = {**faults.WEIGHTS, **log_faults.WEIGHTS}
FAULTS_PER_ROUND = 25
MOST_AT_ONCE = 3
RECOVERY_S = 90
SCHEDULED = "SELECT name FROM tidemark.collection WHERE strpos(name, '.') = 0"  # all but the tables of sets


def strike(world, checker, count, struck):
    """Deals out `count` faults, a few at a time, and sees each through to its healing."""
    moves, order = [], itertools.count()
    next_strike = 0
    while count or moves:
        if checker.violation:
            raise checker.violation
        fault = None
        if moves and moves[0][0] <= time.monotonic():
            fault = heapq.heappop(moves)[2]
        elif count and len(moves) < MOST_AT_ONCE and next_strike <= time.monotonic():
            fault = world.random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0](world)
        else:
            time.sleep(0.01)
            continue
        is_new = not fault.gi_suspended
        if (pause := next(fault, None)) is not None:
            heapq.heappush(moves, (time.monotonic() + pause, next(order), fault))
        if is_new and pause is not None:
            count -= 1
            struck[fault.__name__] += 1
            next_strike = time.monotonic() + world.random.uniform(0.1, 0.9)


def await_state(checker, condition, failure):
    deadline = time.monotonic() + RECOVERY_S
    query = f"SELECT collection FROM tidemark.status WHERE collection IN ({SCHEDULED}) AND ({condition}) IS NOT TRUE"
    with checker.sessions() as sessions:
        while lagging := sessions["local"].column(query):
            require(time.monotonic() < deadline, f"{failure}: {lagging}")
            time.sleep(0.1)


def catch_up_and_compare(world, checker):
    """The schedules alone must bring every target up to its source."""
    with checker.sessions() as sessions:
        pause = f"SELECT tidemark.schedule_pause(name, %s) FROM ({SCHEDULED} ORDER BY 1) c"
        now = sessions["local"].value("SELECT now()::text")
        await_state(checker, f"complete_to > '{now}'", "no run has succeeded since the faults ended")
        sessions["local"].run(pause, True)
        await_state(checker, "state NOT IN ('queued', 'running')", "a lease is stuck")
        checker.compare()
        sessions["local"].run(pause, False)


def verify(world, checker, writers):
    """With one process frozen throughout, which must block nothing, and again once it has woken."""
    pid = world.catch(world.random.choice(faults.STEPS), patience=10)
    sleeper = pid and world.site.owner_of(pid)
    if sleeper:
        sleeper.signal_all(signal.SIGSTOP)
    with contextlib.ExitStack() as still:
        for writer in world.outside, *writers:
            still.enter_context(writer.lock)
        catch_up_and_compare(world, checker)
        if sleeper:
            send(pid, signal.SIGCONT)
            catch_up_and_compare(world, checker)
            sleeper.signal_all(signal.SIGCONT)
    require(all(process.poll() is None for process in world.processes()), "a process died by itself")


def campaign(folder, program, seed, count, land="together", only_log=False):
    """Raises Violation, or returns what happened."""
    struck = collections.Counter()
    with World() as world:
        world.build(folder, program, random.Random(seed), land, only_log)
        checker = Checker(world)
        checker.start()
        writers = [Writer(world.urls["source"], f"{seed} {n}") for n in range(3)] + [Bank(world.urls["source"])]
        try:
            while struck.total() < count:
                strike(world, checker, min(FAULTS_PER_ROUND, count - struck.total()), struck)
                verify(world, checker, writers)
                require(not checker.violation, checker.violation)
                print(f"{struck.total()} faults: every target equals its source", flush=True)
        finally:
            for thread in checker, *writers:
                thread.wanted = False
        with checker.sessions() as sessions:
            runs = dict(sessions["local"].run("SELECT state, count(*) FROM tidemark.run GROUP BY 1"))
            transactions = sessions["source"].value("SELECT count(*) FROM journal")
            transfers = sessions["source"].value("SELECT count(*) FROM pgbench_history")
            log_runs = checker.count_log_runs(sessions["local"])
        require(transfers > 0, "pgbench has written nothing")
        return {"faults": dict(struck), "runs": runs, "runs of the log": log_runs,
                "source transactions": transactions, "checks": checker.looks, "transfers": transfers,
                "balanced states": len(checker.balanced_states),
                "errors for a full disk": world.site.logs().count("No space left")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=1050)
    parser.add_argument("--program", type=pathlib.Path, default=ROOT / "build/chaos/tidemark")
    parser.add_argument("--land", choices=["together", "each"], default="together",
                        help="how the bank's tables land. With each, the campaign must find a violation")
    parser.add_argument("--only", choices=["log"], help="leaves out the collections that do not follow the log")
    options = parser.parse_args()
    folder = tempfile.mkdtemp(prefix="tidemark-chaos-")
    try:
        outcome = campaign(folder, options.program.resolve(), options.seed, options.faults, options.land,
                           options.only == "log")
    except Violation as violation:
        sys.exit(f"VIOLATION: {violation}. The logs are in {folder}")
    for name, counts in outcome.items():
        print(f"{name}: {counts}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
