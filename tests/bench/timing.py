"""Timing whole commands, in alternation."""
import collections
import os
import statistics
import subprocess
import tempfile
import time

ROUNDS = int(os.environ.get("ROUNDS", 5))
ENOUGH_S = 25  # a tool that has taken this long in all gets no further round

Sample = collections.namedtuple("Sample", "seconds cpu mib")


def measure(command, **options):
    """`cpu` is that of the command's own processes, without PostgreSQL, and `mib` the peak of the largest."""
    with tempfile.NamedTemporaryFile("r") as report:
        began = time.monotonic()
        done = subprocess.run(["time", "-o", report.name, "-f", "%U %S %M", *command], capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, **options)
        seconds = time.monotonic() - began
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        user, system, kib = map(float, report.read().split())
    return Sample(seconds, user + system, kib / 1024)


def compare(title, trials, enough_s=ENOUGH_S):
    """`trials` maps each name to a function that returns a Sample. Ratios are to the first."""
    samples = {name: [] for name in trials}
    for _ in range(ROUNDS):
        for name, trial in trials.items():
            if sum(sample.seconds for sample in samples[name]) < enough_s:
                samples[name].append(trial())
    medians = {name: statistics.median(sample.seconds for sample in taken) for name, taken in samples.items()}
    print(f"\n| {title} | Seconds | Ratio | CPU seconds | Peak MiB | Runs |\n|---|---|---|---|---|---|")
    for name, taken in samples.items():
        print(f"| {name} | {medians[name]:.2f} | {medians[name] / next(iter(medians.values())):.2f} | "
              f"{statistics.median(sample.cpu for sample in taken):.2f} | {max(sample.mib for sample in taken):.0f} | "
              f"{len(taken)} |", flush=True)
    return medians
