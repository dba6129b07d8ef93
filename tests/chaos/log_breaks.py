"""The record of what faults have done to slots and publications, which alone excuses a complete read or a slot that
is past its checkpoint."""
import collections
import contextlib
import math
import time


class LogBreaks:
    def __init__(self):
        self.counts = collections.Counter()
        self.ends = {}  # for each slot, when its last break was complete, by the clock that the servers share

    @contextlib.contextmanager
    def making(self, slot):
        self.counts[slot] += 1
        self.ends[slot] = math.inf
        yield
        self.ends[slot] = time.time()

    def is_unseen_by(self, slot, run_created_at):
        """Whether a run may have looked at the slot before its last break."""
        return run_created_at <= self.ends.get(slot, 0)
