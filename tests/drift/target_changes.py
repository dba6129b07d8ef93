"""What other people do to a copy, and to Tidemark's own database."""
import subprocess

import psycopg2

from tests.drift.checker import OWN_COLUMN, UNIQUE_INDEX
from tests.drift.collection import Effect
from tests.drift.deck import change
from tests.harness.postgres import BIN


def alter(world, collection, sql):
    """Returns False if there is no such table or column just now, or if a constraint of the copy forbids the change."""
    try:
        world.target.run(sql)
    except (psycopg2.IntegrityError, psycopg2.errors.UndefinedTable, psycopg2.errors.UndefinedColumn):
        return False
    world.note(collection.name, f"  target: {sql}")
    return True


def filled_columns(world, collection):
    """The names of the copy's columns that the last run filled."""
    if not world.target.has(collection.name):
        return []
    present = world.target.types(collection.name)
    return [name for name in collection.loaded_columns.values() if name in present]


def some_rows(world, collection, most):
    """A condition that picks a few rows of the copy."""
    return (f"ctid IN (SELECT ctid FROM {collection.name} t ORDER BY md5(t::text || {world.next_number()}) "
            f"LIMIT {world.random.randint(1, most)})")


@change(8, Effect.REREAD)
def lose_rows(world, collection):
    return alter(world, collection, f"DELETE FROM {collection.name} WHERE {some_rows(world, collection, 4)}")


@change(8, Effect.REREAD)
def edit_a_row(world, collection):
    names = filled_columns(world, collection)
    if not names:
        return False
    assignment = f"{world.random.choice(names)} = '{world.next_number()}'"
    return alter(world, collection,
                 f"UPDATE {collection.name} SET {assignment} WHERE {some_rows(world, collection, 1)}")


@change(5, Effect.REREAD)
def add_a_row(world, collection):
    names = filled_columns(world, collection)
    if not names:
        return False
    values = ", ".join(f"'{world.next_number()}'" for _ in names)
    return alter(world, collection, f"INSERT INTO {collection.name} ({', '.join(names)}) VALUES ({values})")


@change(2, Effect.REREAD)
def lose_a_row_and_add_another(world, collection):
    """The number of rows stays the same."""
    if not add_a_row(world, collection):
        return False
    return alter(world, collection, f"DELETE FROM {collection.name} WHERE {some_rows(world, collection, 1)}")


@change(3, Effect.REREAD)
def truncate_the_copy(world, collection):
    return alter(world, collection, f"TRUNCATE {collection.name}")


@change(1, Effect.IDENTITY)
def drop_the_copy(world, collection):
    collection.dump_is_of_a_dropped_copy = True
    return alter(world, collection, f"DROP TABLE {collection.name}")


@change(4, Effect.REREAD)
def drop_a_column_of_the_copy(world, collection):
    names = filled_columns(world, collection)
    if len(names) < 2:
        return False
    return alter(world, collection, f"ALTER TABLE {collection.name} DROP {world.random.choice(names)}")


@change(3, Effect.REREAD)
def cascade_into_the_copy(world, collection):
    """A delete in a table that the copy refers to takes rows of the copy along."""
    name = collection.name
    part = collection.loaded_columns.get("part")
    if not part:
        return False
    return alter(world, collection,
                 f"CREATE TABLE parents AS SELECT DISTINCT {part} AS id FROM {name}; "
                 "ALTER TABLE parents ADD UNIQUE (id); "
                 f"ALTER TABLE {name} ADD FOREIGN KEY ({part}) REFERENCES parents (id) ON DELETE CASCADE; "
                 "DELETE FROM parents WHERE id = (SELECT min(id) FROM parents); DROP TABLE parents CASCADE")


def dump(world, collection):
    world.note(collection.name, f"  target: pg_dump --table {collection.name}")
    return subprocess.run([f"{BIN}/pg_dump", "--table", f"public.{collection.name}", world.target.url],
                          check=True, capture_output=True, text=True).stdout


def restore(world, collection):
    world.note(collection.name, "  target: the table is dropped, and its last dump is restored")
    subprocess.run([f"{BIN}/psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", world.target.url], check=True, text=True,
                   input=f"DROP TABLE IF EXISTS {collection.name};\n{collection.dump}", capture_output=True)


@change(3, Effect.REREAD)
def dump_and_restore_the_copy(world, collection):
    if not world.target.has(collection.name):
        return False
    collection.dump = dump(world, collection)
    collection.dump_is_of_a_dropped_copy = False
    restore(world, collection)


@change(3, Effect.IDENTITY)
def put_an_older_copy_back(world, collection):
    if not collection.dump:
        return False
    restore(world, collection)
    if collection.dump_is_of_a_dropped_copy:
        collection.forgotten_columns |= set(world.target.types(collection.name))


@change(3, Effect.REREAD)
def vacuum_the_copy(world, collection):
    return alter(world, collection, f"VACUUM {world.random.choice(['FULL', 'FULL', 'FREEZE'])} {collection.name}")


@change(8, Effect.REREAD)
def fill_an_own_column(world, collection):
    name = collection.name
    return alter(world, collection, f"ALTER TABLE {name} ADD IF NOT EXISTS {OWN_COLUMN} text; "
                                    f"UPDATE {name} t SET {OWN_COLUMN} = left(md5(t::text), 6)")


@change(2, Effect.NOTHING_LOST)
def add_an_own_index(world, collection):
    amount = collection.loaded_columns.get("amount")
    if not amount:
        return False
    return alter(world, collection, f"CREATE INDEX IF NOT EXISTS own_{collection.name} ON {collection.name} ({amount})")


@change(4, Effect.NOTHING_LOST)
def add_an_own_unique_index(world, collection):
    code = collection.loaded_columns.get("code")
    if not code:
        return False
    index = UNIQUE_INDEX.format(collection.name)
    return alter(world, collection, f"CREATE UNIQUE INDEX IF NOT EXISTS {index} ON {collection.name} ({code})")


@change(1, Effect.IDENTITY)
def start_a_new_control_database(world, _):
    world.note(None, "Tidemark starts again, with an empty database of its own")
    world.start_tidemark()


# These need no lock that a run holds before it publishes.
DURING_A_RUN = [lose_rows, edit_a_row, truncate_the_copy]
