"""The changes that a campaign can make.

They are dealt like cards from a shuffled deck, so that a campaign as long as the deck has drawn every kind. A change is
a function of the world and one collection. One that returns False found nothing to change, and is not counted.
"""
import dataclasses
import typing

from tests.drift.collection import Effect

CHANGES = []


@dataclasses.dataclass(frozen=True)
class Change:
    make: typing.Callable
    copies: int
    effect: Effect
    kinds: tuple

    @property
    def name(self):
        return self.make.__name__

    def suits(self, collection):
        return not self.kinds or type(collection.table) in self.kinds


def change(copies, effect, *kinds):
    """Puts `copies` of a change in the deck. It is made only to tables of `kinds`, if any are given."""
    def register(make):
        CHANGES.append(Change(make, copies, effect, kinds))
        return make
    return register


def deal(random, collections, without=()):
    """Yields changes that suit any of `collections` for ever, but for those named in `without`."""
    suitable = [each for each in CHANGES if each.name not in without and any(map(each.suits, collections))]
    deck = [each for each in suitable for _ in range(each.copies)]
    deck.sort(key=lambda each: each.name)
    while True:
        random.shuffle(deck)
        yield from deck
