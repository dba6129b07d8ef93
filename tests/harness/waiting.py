"""Scenarios wait on conditions, never on sleeps."""
import contextlib
import random
import socket
import time


def wait_for(condition, timeout=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition.__code__}"
        time.sleep(0.02)
    return value


def free_port():
    """One below those that the kernel gives to clients, so that none takes it while its server restarts."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(10000, 32000)))
            return probe.getsockname()[1]
