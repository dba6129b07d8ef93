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
        choices += ["xmin", "xmin", "log", "log"]
    if world.only_log:
        choices = ["xmin", "log"]
    collection.watermark = world.random.choice([choice for choice in choices if choice != collection.watermark])


@change(8, Effect.REREAD)
def go_back_to_the_log(world, collection):
    """So that the collections that began with the log mostly follow it."""
    if collection.first_watermark != "log" or collection.watermark == "log":
        return False
    collection.watermark = "log"


@change(3, Effect.NOTHING_LOST)
def change_the_bytes_per_run(world, collection):
    """All tables share the log, so these cut most backlogs into several runs."""
    if collection.watermark != "log":
        return False
    collection.log_bytes_per_run = another(world, collection.log_bytes_per_run, [32768, 131072])


@change(4, Effect.REREAD)
def exclude_or_include_a_column(world, collection):
    roles = [role for role in collection.table.extras() if role.startswith("extra")]
    if not roles:
        return False
    collection.excluded ^= {world.random.choice(roles)}
