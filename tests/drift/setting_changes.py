"""Edits to a collection's settings. The file is applied before the next run, with --reload where that is asked for."""
from tests.drift.collection import CONDITIONS, PROJECTIONS, Effect
from tests.drift.deck import change


def another(world, present, choices):
    """Goes back to the default more often than not, so that most runs have plain settings."""
    if present and world.random.random() < 0.7:
        return None
    return world.random.choice([choice for choice in choices if choice != present])


@change(4, Effect.REREAD)
def change_the_condition(world, collection):
    collection.condition = another(world, collection.condition, CONDITIONS)


@change(4, Effect.REREAD)
def change_the_projection(world, collection):
    collection.projection = another(world, collection.projection, PROJECTIONS)


@change(4, Effect.REREAD)
def change_the_key_setting(world, collection):
    """`amount` repeats, so it is a wrong key for all but the smallest tables."""
    collection.key = another(world, collection.key, [("id",), ("id", "part"), ("code",), ("amount",)])


@change(4, Effect.REREAD)
def change_the_watermark(world, collection):
    choices = ["stamp", None]
    if collection.table.connection == "postgres":
        choices += ["xmin", "xmin"]
    collection.watermark = world.random.choice([choice for choice in choices if choice != collection.watermark])


@change(4, Effect.REREAD)
def exclude_or_include_a_column(world, collection):
    roles = [role for role in collection.table.extras() if role.startswith("extra")]
    if not roles:
        return False
    collection.excluded ^= {world.random.choice(roles)}
