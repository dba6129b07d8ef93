"""The faults. Each is a generator: it strikes, yields the seconds until its next move, and ends by healing.

One that ends without yielding found nothing to strike, and is not counted.
"""
import contextlib
import os
import signal

import psycopg2

from tests.harness.site import children, send
from tests.harness.steps import COORDINATOR_STEPS, WORKER_STEPS

LEASE_S = 1.5
LOG_STEPS = ["log.prepared", "log.reading", "log.read", "log.advancing", "log.advanced"]
STEPS = [*WORKER_STEPS, "set.landed", *LOG_STEPS, *COORDINATOR_STEPS]


def kill(world, process):
    with world.claim(process):
        process.signal_all(signal.SIGKILL)
        yield world.random.uniform(0, 1)
        world.replace(process)


def freeze(world, process, first=None, cancels=False):
    """`first` wakes before the rest, as a slot may before the supervisor that would kill it."""
    with world.claim(process):
        process.signal_all(signal.SIGSTOP)
        if cancels:
            world.cancel_runs()
        yield LEASE_S * world.random.uniform(1.2, 3)
        if first:
            send(first, signal.SIGCONT)
            yield 0.5
        process.signal_all(signal.SIGCONT)


def kill_a_process(world):
    if process := world.pick(world.processes()):
        yield from kill(world, process)


def freeze_a_process(world):
    if process := world.pick(world.processes()):
        yield from freeze(world, process)


def kill_at_a_step(world):
    if pid := world.catch(world.random.choice(STEPS)):
        yield from kill(world, world.site.owner_of(pid))


def freeze_at_a_step(world):
    if pid := world.catch(world.random.choice(STEPS)):
        yield from freeze(world, world.site.owner_of(pid), pid)


def cancel_under_a_frozen_publisher(world):
    if pid := world.catch(world.random.choice(["publish", "publish.applied", "publish.done"])):
        yield from freeze(world, world.site.owner_of(pid), pid, cancels=True)


def kill_a_slot(world):
    if (worker := world.pick(world.workers)) and (slots := children(worker.pid)):
        send(world.random.choice(slots), signal.SIGKILL)
        yield 0


def stop_a_process(world):
    if process := world.pick(world.processes()):
        with world.claim(process):
            process.terminate()
            yield 0.2
            while process.poll() is None:
                yield 0.2
            world.replace(process)


def crash_postgresql(world):
    if server := world.pick(world.servers.values()):
        with world.claim(server):
            server.crash()
            yield world.random.uniform(0, 0.5)
            server.start()


def fill_a_disk(world):
    if server := world.pick([world.servers["local"], world.servers["remote"]]):
        with world.claim(server):
            open(server.full_disk, "w").close()
            yield world.random.uniform(0.5, 1.5)
            os.remove(server.full_disk)
            if not server.is_ready():  # it panics when its log cannot grow
                server.crash(check=False)
                server.start()


def end_sessions(world):
    if server := world.pick(world.servers.values()):
        with contextlib.suppress(psycopg2.Error):
            if server.admin("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                            "WHERE application_name ^@ 'tidemark'"):
                yield 0


def cut_connections(world):
    if (relay := world.pick(world.relays)) and relay.sockets:
        relay.cut()
        yield 0


def lose_replies(world):
    if relay := world.pick(world.relays):
        with world.claim(relay):
            relay.loses_replies = True
            yield 0.3
            relay.loses_replies = False


WEIGHTS = {kill_a_process: 2, freeze_a_process: 2, kill_at_a_step: 4, freeze_at_a_step: 4,
           cancel_under_a_frozen_publisher: 1, kill_a_slot: 1, stop_a_process: 1, crash_postgresql: 1.5,
           fill_a_disk: 1.5, end_sessions: 1.5, cut_connections: 1.5, lose_replies: 1}
