"""Copies a busy bank from the log for a long time, and fails unless the copy is right and all that it uses stays level.

The first third of the time is for warming up. Each figure's median in the last third is held against that in the middle
third, with the margins of gauges.py.
"""
import argparse
import pathlib
import shutil
import statistics
import sys
import tempfile
import time

from tests.chaos import bank
from tests.chaos.checker import Violation, require
from tests.harness.site import ROOT, children
from tests.soak import gauges
from tests.soak.world import PATIENCE_S, World

MOST_MIB = 32
PROBE_PAUSE_S = 0.5

# Two sums of the rows' hashes, which do not depend on their order.
DIGEST = "SELECT count(*), sum(hashtextextended(t::text, 0)), sum(hashtextextended(t::text, 1)) FROM {} t"


def await_copy(world):
    """Returns the lag in seconds."""
    lag = world.probe()
    require(lag is not None, f"a change has not reached the copy in {PATIENCE_S} s")
    return lag


def take_sample(world, until):
    """Watches until that time. Figures that change with every run are taken at each probe, and give their highest."""
    lags, figures = [], {}
    old_slots = set(children(world.worker.pid))
    while not lags or time.monotonic() < until:
        lags.append(await_copy(world))
        time.sleep(PROBE_PAUSE_S)
        for name, figure in {**gauges.measure_processes(world), **gauges.measure_slot(world)}.items():
            figures[name] = max(figure, figures.get(name, 0))

    sums, transfers = bank.sample(world.target)
    require(len(set(sums)) == 1, f"the copy does not balance: its tables add up to {sums}")
    (runs, failures, rows), = world.state.run("SELECT runs_succeeded, runs_failed, rows_read FROM tidemark.tally "
                                              "WHERE collection = 'bank'")
    require(failures == 0, f"{failures} runs have failed")
    return {**figures, **gauges.measure_schemas(world), "median lag s": statistics.median(lags),
            "longest lag s": max(lags), "worker slots replaced": len(old_slots - set(children(world.worker.pid))),
            "runs": runs, "rows read": rows, "transfers": transfers}


def spell(figure):
    return f"{figure:,.0f}" if figure == int(figure) else f"{figure:,.2f}"


def soak(world, minutes, interval_s, rate):
    """Returns the samples."""
    samples, start = [], time.monotonic()
    era = "SELECT value->'log'->>'era' FROM tidemark.checkpoint WHERE collection = 'bank'"
    await_copy(world)
    first_era = world.state.value(era)

    with world.traffic(rate) as pgbench:
        for number in range(1, round(minutes * 60 / interval_s) + 1):
            samples.append(take_sample(world, start + number * interval_s))
            require(pgbench.poll() is None, "pgbench has ended")
            figures = "; ".join(f"{name} {spell(figure)}" for name, figure in samples[-1].items())
            print(f"minute {(time.monotonic() - start) / 60:.1f}: {figures}", flush=True)

    await_copy(world)
    for table in bank.TABLES:
        require(world.target.run(DIGEST.format(table)) == world.source.run(DIGEST.format(table)),
                f"{table} differs from the source's")
    require(first_era and world.state.value(era) == first_era, "the log was not followed without a break")
    return samples


def judge(samples):
    """Prints the summary."""
    third, risen = len(samples) // 3, []
    print(f"\n{'':28}{'first third':>14}{'middle third':>14}{'last third':>14}{'highest':>14}   may rise by")
    for name in samples[0]:
        figures = [sample[name] for sample in samples]
        first, middle, last = map(statistics.median, (figures[:-2 * third], figures[-2 * third:-third],
                                                      figures[-third:]))
        margin = gauges.MARGINS.get(name)
        if margin and last > margin.limit(middle):
            risen.append(name)
        cells = "".join(f"{spell(figure):>14}" for figure in (first, middle, last, max(figures)))
        print(f"{name:28}{cells}   {margin or ''}{'   RISEN' if name in risen else ''}")

    require(not risen, f"not level: {', '.join(risen)}")
    for name in "coordinator MiB", "supervisor MiB", "largest worker slot MiB":
        require(all(sample[name] <= MOST_MIB for sample in samples), f"{name} has passed {MOST_MIB}")
    print("\nThe copy equals its source, and all is level.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=int, default=200, help="pgbench's transactions a second")
    parser.add_argument("--interval", type=float, default=60, help="the seconds between two samples")
    parser.add_argument("--program", type=pathlib.Path, default=ROOT / "build/tidemark")
    options = parser.parse_args()
    if options.minutes * 60 < 3 * options.interval:
        parser.error("there must be time for three samples")

    folder = tempfile.mkdtemp(prefix="tidemark-soak-")
    try:
        with World() as world:
            world.build(folder, options.program.resolve())
            judge(soak(world, options.minutes, options.interval, options.rate))
    except Violation as violation:
        sys.exit(f"VIOLATION: {violation}. The logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
