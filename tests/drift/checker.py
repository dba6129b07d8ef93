"""Judges a run by comparing the copy before it, the copy after it, and the source. Nothing here asks Tidemark what it
did, apart from a run's outcome and the number of rows that it read."""
import collections
import dataclasses
import re
import typing

from tests.chaos.checker import require
from tests.drift.collection import Effect
from tests.drift.tables import PostgresTable, is_unique

OWN_COLUMN = "own"
UNIQUE_INDEX = "own_unique_{}"
SHRINK_GUARD_ROWS = 100
# With fewer unchanged rows than this, a run that reads only changes may happen to read them all.
ENOUGH_UNCHANGED_ROWS = 10


@dataclasses.dataclass
class Copy:
    """A target table at one moment. Each row maps the columns' names, and `xmin`, to text."""
    columns: dict  # from name to number, which a rename does not change
    rows: list
    indexes: dict  # the user's own, from name to column
    file: typing.Optional[int]

    @classmethod
    def read(cls, target, name):
        if not target.has(name):
            return cls({}, [], {}, None)
        columns = dict(target.run("SELECT attname, attnum FROM pg_attribute WHERE attrelid = %s::regclass "
                                  "AND attnum > 0 AND NOT attisdropped ORDER BY attnum", name))
        fields = [*columns, "xmin"]
        found = target.run(f"SELECT {', '.join(f'{field}::text' for field in fields)} FROM {name}")
        indexes = target.run("SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid, 1, false) FROM pg_index "
                             "WHERE indrelid = %s::regclass AND indexrelid::regclass::text ^@ 'own_'", name)
        return cls(columns, [dict(zip(fields, values)) for values in found], dict(indexes),
                   target.value("SELECT pg_relation_filenode(%s)", name))


def tally(rows, fields):
    return collections.Counter(tuple(row[field] for field in fields) for row in rows)


# Runs that must or may fail.

@dataclasses.dataclass
class Cause:
    name: str
    message: str  # a pattern that the run's error must match
    is_certain: bool  # the run must fail, and not merely may
    column: str = None  # that the remedy is about


def causes_of_failure(collection, source_rows, before, allow_shrink):
    causes = []
    expected = collection.expected(source_rows)

    key = collection.source_key()
    if key and not is_unique(source_rows, key):
        lands_twice = bool(collection.copy_key()) and not is_unique(expected, key)
        causes.append(Cause("repeated key", "two rows of the source have the key", lands_twice))

    if len(before.rows) > SHRINK_GUARD_ROWS and len(expected) < len(before.rows) / 2 and not allow_shrink:
        # Whoever asks for a reload may be taken to know that the table will change.
        causes.append(Cause("shrink guard", "--allow-shrink", not collection.reloaded))

    if collection.is_stranger():
        causes.append(Cause("rows of unknown origin", "into.missing", False))

    for name in set(collection.columns().values()) & collection.forgotten_columns:
        if name not in collection.loaded_columns.values():
            causes.append(Cause("column of unknown origin", f'would overwrite your own column "{name}"', False, name))

    index = UNIQUE_INDEX.format(collection.name)
    if index in before.indexes and "code" in collection.columns() and not is_unique(expected, ["code"]):
        causes.append(Cause("own unique index", index, before.indexes[index] == collection.columns()["code"]))
    return causes


def find_cause(run, causes):
    """Returns the cause of a run that failed."""
    matching = [cause for cause in causes if re.search(cause.message, run["error"] or "")]
    allowed = ", ".join(cause.name for cause in causes) or "none"
    require(matching, f"the run failed for a wrong cause (the right ones: {allowed}): {run['error']}")
    return matching[0]


def check_untouched(before, after):
    # Columns are added and renamed ahead of the rows, so that readers need not wait for those. That may have landed.
    old_numbers = set(before.columns.values())
    old_columns = [name for name, number in after.columns.items() if number in old_numbers]
    require(tally(before.rows, before.columns) == tally(after.rows, old_columns), "a run that failed has changed rows")
    for name in after.columns.keys() - old_columns:
        require(all(row[name] is None for row in after.rows), f"a run that failed has filled the column {name}")


# Runs that succeeded.

def difference(collection, source_rows, copy):
    """Says how the copy differs from the source, or returns None."""
    columns = collection.columns()
    expected = tally(collection.expected(source_rows), columns)
    absent = [name for name in columns.values() if name not in copy.columns]
    if absent:
        return f"the copy lacks the columns {absent}"

    found = tally(copy.rows, columns.values())
    if found == expected:
        return None
    lacking = list((expected - found).elements())
    surplus = list((found - expected).elements())
    return (f"the copy differs from the source. Of the columns {list(columns.values())}, it lacks {len(lacking)} rows, "
            f"as {lacking[:3]}, and has {len(surplus)} too many, as {surplus[:3]}")


def renames_are_evident(collection):
    """Whether the source shows that a column with a new name is the one that the last run loaded."""
    if collection.table.connection != "postgres" or collection.reloaded or Effect.IDENTITY in collection.effects:
        return False
    return not collection.projection and "projection" not in collection.loaded_settings["into"]


def check_columns(collection, before, after):
    columns = collection.columns()
    filled = set(columns.values())

    if renames_are_evident(collection):
        for role, old_name in collection.loaded_columns.items():
            if role in columns and old_name not in filled:
                require(old_name not in after.columns, f"{old_name} was not renamed to {columns[role]} in the copy")

    # A column that the settings no longer ask for must not keep its values.
    unwanted = set(collection.excluded_names())
    if Effect.IDENTITY not in collection.effects:
        names = {**collection.table.layout.names, "doubled": "doubled"}
        unwanted |= {name for role, name in collection.loaded_columns.items() if names.get(role) == name}
    for name in sorted((unwanted - filled) & set(after.columns)):
        require(all(row[name] is None for row in after.rows), f"{name} is no longer loaded, but still has values")

    for name in sorted(kept_columns(collection, before)):
        require(name in after.columns, f"the copy has lost its column {name}")
    for name in before.indexes:
        require(name in after.indexes, f"the copy has lost the user's index {name}")


def kept_columns(collection, before):
    """The columns of the copy that a run must leave as they are."""
    kept = {OWN_COLUMN}
    if not collection.reloaded and Effect.IDENTITY not in collection.effects:
        kept |= collection.dropped_columns()
    return kept & set(before.columns)


def surviving_rows(collection, before, after):
    """Pairs each row of the copy with what it was before the run, where that is beyond doubt: by its key, or with no
    key by all its values."""
    columns = collection.columns()
    roles = collection.copy_key() or list(columns)
    new_names = [columns[role] for role in roles]
    old_names = [collection.loaded_columns.get(role) for role in roles]
    if not set(old_names) <= set(before.columns):
        return []
    if old_names != new_names and not renames_are_evident(collection):
        return []

    old_counts = tally(before.rows, old_names)
    new_counts = tally(after.rows, new_names)
    old_rows = {tuple(row[name] for name in old_names): row for row in before.rows}
    pairs = []
    for row in after.rows:
        identity = tuple(row[name] for name in new_names)
        if old_counts[identity] == 1 and new_counts[identity] == 1:
            pairs.append((old_rows[identity], row))
    return pairs


def check_surviving_rows(collection, before, after):
    kept = sorted(kept_columns(collection, before))
    same_table = before.file == after.file and before.columns == after.columns
    for old, new in surviving_rows(collection, before, after):
        for name in kept:
            require(old[name] == new[name], f"a row has lost its value of {name}: {old} became {new}")
        if same_table and all(old[name] == new[name] for name in after.columns):
            require(old["xmin"] == new["xmin"], f"a row that had not changed was written again: {new}")


def check_slot(world, collection):
    """Returns whether the collection has a slot. It may have one only while it can follow the log."""
    slots = world.slots_and_publications(collection)
    if not collection.table.layout.may_be_published:
        require(not slots, f"the collection does not follow the log, but has left this at its source: {slots}")
    elif type(collection.table) is PostgresTable:
        require(len(slots) == 1, f"the table can follow the log, and has the slots {slots}")
    return bool(slots)


def check_reading(collection, source_rows, run):
    """Returns whether the run had to be incremental."""
    harmless = {Effect.NOTHING_LOST}
    if collection.copy_key():
        harmless.add(Effect.ROWS)
    if not collection.watermark or collection.reloaded or not collection.effects <= harmless:
        return False
    # With no key, a transform leaves nothing by which to find a source's row in the copy.
    if not collection.copy_key() and (collection.condition or collection.projection):
        return False
    # Over ODBC, a row that was committed late shows only by a watermark that the copy lacks.
    if collection.table.connection != "postgres" and "stamp" not in collection.columns():
        return False
    # A row that a condition left out looks like one that was missed, or like another with its key.
    if collection.condition and (collection.table.connection != "postgres" or collection.key):
        return False
    # The log does not show that two rows have one key, so the source's own key must rule that out.
    source_key = set(collection.table.layout.key)
    if collection.watermark == "log" and collection.key and not (source_key and source_key <= set(collection.key)):
        return False

    roles = list(collection.table.layout.names)
    unchanged = (tally(source_rows, roles) & tally(collection.loaded_rows, roles)).total()
    if unchanged < ENOUGH_UNCHANGED_ROWS:
        return False
    require(run["rows_read"] < len(source_rows),
            f"the run read {run['rows_read']} rows, though {unchanged} of {len(source_rows)} had not changed. "
            f"Its notices: {run['notices']}")
    return True
