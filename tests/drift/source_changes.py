"""Changes to a source's rows, keys, columns, partitions and server."""
import copy
import os
import signal

from tests.drift.collection import Effect
from tests.drift.deck import change
from tests.drift.tables import (PARTS, MariaDbTable, MaterializedView, PartitionedTable, PostgresTable, SqliteTable,
                                is_unique)
from tests.harness.waiting import wait_for

POSTGRES_TABLES = (PostgresTable, PartitionedTable)
PLAIN_TABLES = (PostgresTable, MariaDbTable, SqliteTable)
TABLES = (*PLAIN_TABLES, PartitionedTable)
MOST_EXTRAS = 4


def some_rows(world, table, most):
    rows = table.rows()
    return world.random.sample(rows, min(len(rows), world.random.randint(1, most)))


# Rows.

@change(90, Effect.NOTHING_LOST)
def insert_rows(world, collection):
    table = collection.table
    shortfall = table.size - len(table.rows())
    count = world.random.randint(1, max(2, shortfall))
    table.write(table.insert([table.new_row() for _ in range(count)]))


@change(80, Effect.ROWS)
def update_rows(world, collection):
    table = collection.table
    roles = ["amount", "note", *(role for role in table.extras() if role.startswith("extra"))]
    statements = []
    for row in some_rows(world, table, 3):
        role = world.random.choice(roles)
        statements.append(table.update(row["code"], **{role: table.new_value(role)}))
    table.write(*statements)
    return bool(statements)


@change(70, Effect.ROWS)
def delete_rows(world, collection):
    table = collection.table
    rows = some_rows(world, table, 5)
    if not rows:
        return False
    table.write(table.delete(rows))


@change(20, Effect.ROWS)
def replace_rows_with_as_many(world, collection):
    table = collection.table
    rows = some_rows(world, table, 3)
    if not rows:
        return False
    table.write(table.delete(rows), table.insert([table.new_row() for _ in rows]))


@change(10, Effect.ROWS)
def delete_a_row_and_use_its_key_again(world, collection):
    table = collection.table
    rows = some_rows(world, table, 1)
    if not rows:
        return False
    successor = {**table.new_row(), "id": rows[0]["id"], "part": rows[0]["part"], "code": rows[0]["code"]}
    table.write(table.delete(rows), table.insert([successor]))


@change(25, Effect.ROWS)
def update_a_key(world, collection):
    table = collection.table
    rows = some_rows(world, table, 1)
    if not rows:
        return False
    table.write(table.update(rows[0]["code"], id=world.next_number(), part=table.new_value("part")))


@change(20, Effect.ROWS)
def swap_unique_values(world, collection):
    table = collection.table
    rows = table.rows()
    if len(rows) < 2:
        return False
    first, second = (row["code"] for row in world.random.sample(rows, 2))
    table.write(table.update(first, code=0), table.update(second, code=first), table.update(0, code=second))


@change(12, Effect.NOTHING_LOST, *TABLES)
def repeat_an_id_in_another_part(world, collection):
    """Only a key that is wider than `id`, or none, lets the source take such a row."""
    table = collection.table
    rows = table.rows()
    if not rows or table.layout.key == ("id",):
        return False
    twin = {**table.new_row(), "id": world.random.choice(rows)["id"]}
    if not is_unique([*rows, twin], ("id", "part")):
        return False
    table.write(table.insert([twin]))


@change(25, Effect.NOTHING_LOST, PostgresTable, PartitionedTable)
def insert_equal_rows(world, collection):
    table = collection.table
    if table.layout.key or table.identity_index():
        return False
    rows = some_rows(world, table, 2) + [table.new_row()] * 2
    table.write(table.insert(rows))


@change(8, Effect.NOTHING_LOST, MariaDbTable, SqliteTable)
def insert_equal_rows_with_a_new_stamp(world, collection):
    table = collection.table
    if table.layout.key:
        return False
    table.write(table.insert([table.new_row()] * 3))


@change(15, Effect.ROWS, PostgresTable)
def delete_one_of_equal_rows(world, collection):
    table = collection.table
    codes = [row["code"] for row in table.rows()]
    repeated = [code for code in codes if codes.count(code) > 1]
    if not repeated:
        return False
    match = f"{table.layout.names['code']} = {world.random.choice(repeated)}"
    table.write(f"DELETE FROM {table.name} WHERE ctid = (SELECT min(ctid) FROM {table.name} WHERE {match})")


@change(6, Effect.ROWS)
def delete_most_rows(world, collection):
    table = collection.table
    rows = table.rows()
    if len(rows) < 2:
        return False
    table.write(table.delete(world.random.sample(rows, int(len(rows) * world.random.uniform(0.5, 1)))))


# Whole tables.

@change(5, Effect.REREAD)
def truncate_the_source(world, collection):
    collection.table.truncate()


@change(5, Effect.IDENTITY, *PLAIN_TABLES)
def swap_the_table(world, collection):
    table = collection.table
    rows = [row for row in table.rows() if world.random.random() < 0.8]
    for row in rows[:2]:
        row.update(amount=table.new_value("amount"), stamp=world.next_number())
    table.swap([*rows, table.new_row()])


@change(3, Effect.REREAD, MaterializedView)
def refresh_the_view_whole(world, collection):
    collection.table.alter(f"REFRESH MATERIALIZED VIEW {collection.name}")


@change(4, Effect.REREAD, *POSTGRES_TABLES)
def vacuum_the_source(world, collection):
    collection.table.alter(f"VACUUM {world.random.choice(['FULL', 'FREEZE', 'ANALYZE'])} {collection.name}")


# Keys.

@change(12, Effect.REREAD, *TABLES)
def change_the_primary_key(world, collection):
    """Widens, narrows, moves, adds or drops it."""
    table = collection.table
    keys = [("id",), ("id", "part"), ("part", "id"), ("code",), ()]
    if isinstance(table, PartitionedTable):
        keys = [("id", "part"), ("code", "part"), ()]

    key = world.random.choice([key for key in keys if key != table.layout.key])
    rows = table.rows()
    if key:
        # Statements find rows by their code, so equal rows must go too.
        repeated = [row for row in rows if sum(other["id"] == row["id"] for other in rows) > 1]
        if repeated and not table.write(table.delete(repeated)):
            return False
    table.set_key(key)


@change(10, Effect.REREAD, *POSTGRES_TABLES)
def change_the_replica_identity(world, collection):
    table = collection.table
    identities = ["DEFAULT", "DEFAULT", "FULL", "FULL", "FULL", "NOTHING"]
    if not isinstance(table, PartitionedTable) and is_unique(table.rows(), ("code",)):
        identities.append("INDEX")
    table.set_identity(world.random.choice(identities))


@change(2, Effect.REREAD, PostgresTable)
def add_a_serial_key(world, collection):
    table = collection.table
    if not is_unique(table.rows(), ("code",)):
        return False
    role = f"serial{world.next_number()}"
    table.set_key(())
    table.alter_columns(f"ADD {role} serial PRIMARY KEY")
    table.layout.names[role] = role
    table.layout.types[role] = "integer"
    table.layout.key = (role,)


@change(4, Effect.REREAD, *TABLES)
def rename_a_key_column(world, collection):
    rename(world, collection.table, world.random.choice(collection.source_key() or ("id",)))


@change(4, Effect.REREAD, *TABLES)
def retype_a_key_column(world, collection):
    retype(world, collection.table, "id")


# Columns.

def rename(world, table, role):
    name = f"{role}_{world.next_number()}"
    table.alter_columns(f"RENAME COLUMN {table.layout.names[role]} TO {name}")
    table.layout.names[role] = name


def retype(world, table, role):
    table.retype(role, world.random.choice([each for each in table.TYPES if each != table.layout.types[role]]))


@change(6, Effect.REREAD, *TABLES)
def add_a_column(world, collection):
    table = collection.table
    if len(table.extras()) >= MOST_EXTRAS:
        return False

    role = name = f"extra{world.next_number()}"
    # Over ODBC, nothing tells a column from an earlier one of the same name.
    free_names = sorted(collection.dropped_columns() - set(table.layout.names.values()))
    if table.connection == "postgres" and free_names and world.random.random() < 0.5:
        name = world.random.choice(free_names)

    table.alter_columns(f"ADD COLUMN {name} integer {world.random.choice(['', 'DEFAULT 7'])}")
    table.layout.names[role] = name
    table.layout.types[role] = "integer"


@change(5, Effect.REREAD, *TABLES)
def drop_a_column(world, collection):
    table = collection.table
    if not table.extras():
        return False
    role = world.random.choice(table.extras())
    table.alter_columns(f"DROP COLUMN {table.layout.names.pop(role)}")
    if role in table.layout.key:
        table.layout.key = ()


@change(5, Effect.REREAD, *TABLES)
def rename_a_column(world, collection):
    rename(world, collection.table, world.random.choice(list(collection.table.layout.names)))


@change(1, Effect.IDENTITY, *POSTGRES_TABLES)
def swap_two_column_names(world, collection):
    table = collection.table
    names = table.layout.names
    roles = [role for role in table.extras() if role.startswith("extra")]
    if len(roles) < 2:
        return False
    first, second = world.random.sample(roles, 2)
    for old, new in (names[first], "parked"), (names[second], names[first]), ("parked", names[second]):
        table.alter_columns(f"RENAME COLUMN {old} TO {new}")
    names[first], names[second] = names[second], names[first]


@change(4, Effect.REREAD, *TABLES)
def retype_a_column(world, collection):
    table = collection.table
    retype(world, table, world.random.choice(["amount", *(role for role in table.extras() if "extra" in role)]))


# Partitions.

@change(4, Effect.REREAD, PartitionedTable)
def detach_a_partition(world, collection):
    table = collection.table
    if len(table.layout.attached) < 2:
        return False
    part = world.random.choice(table.layout.attached)
    table.alter(f"ALTER TABLE {table.name} DETACH PARTITION {table.partition(part)}")
    table.layout.attached.remove(part)
    table.layout.detached.append(part)


@change(2, Effect.REREAD, PartitionedTable)
def drop_a_partition(world, collection):
    table = collection.table
    if len(table.layout.attached) < 2:
        return False
    part = world.random.choice(table.layout.attached)
    table.alter(f"DROP TABLE {table.partition(part)}")
    table.layout.attached.remove(part)


@change(2, Effect.REREAD, PartitionedTable)
def truncate_a_partition(world, collection):
    table = collection.table
    table.alter(f"TRUNCATE {table.partition(world.random.choice(table.layout.attached))}")


@change(8, Effect.REREAD, PartitionedTable)
def attach_a_partition(world, collection):
    """One that was detached comes back with rows that are older than the checkpoint."""
    table = collection.table
    absent = [part for part in range(PARTS) if part not in table.layout.attached]
    if not absent:
        return False

    part = world.random.choice(absent)
    partition = table.partition(part)
    if part in table.layout.detached:
        table.layout.detached.remove(part)
    else:
        rows = [{**table.new_row(), "part": part} for _ in range(5)]
        table.alter(f"CREATE TABLE {partition} (LIKE {table.name})", table.insert(rows, partition))
    table.alter(f"ALTER TABLE {table.name} ATTACH PARTITION {partition} FOR VALUES IN ({part})")
    table.layout.attached.append(part)


@change(3, Effect.REREAD, PartitionedTable)
def create_a_partition_in_place(world, collection):
    table = collection.table
    absent = [part for part in range(PARTS) if part not in table.layout.attached + table.layout.detached]
    if not absent:
        return False
    part = world.random.choice(absent)
    table.alter(f"CREATE TABLE {table.partition(part)} PARTITION OF {table.name} FOR VALUES IN ({part})")
    table.layout.attached.append(part)
    table.write(table.insert([{**table.new_row(), "part": part}]))


# The server.

@change(1, Effect.REREAD, PostgresTable)
def restart_the_server_and_take_a_cold_copy(world, _):
    with world.source_outage("the server is stopped, copied and started", Effect.REREAD):
        world.source_server.save_cold_copy(world.cold_copy)
    world.cold_layouts = {each.name: copy.deepcopy(each.table.layout) for each in world.postgres_collections()}


@change(1, Effect.IDENTITY, PostgresTable)
def restore_the_cold_copy(world, _):
    if not world.cold_layouts:
        return False
    next_id = world.source.value("SELECT pg_current_xact_id()::text::bigint")
    slots_in_use = world.slots_and_publications()
    with world.source_outage("the server is restored from its cold copy", Effect.IDENTITY):
        world.source_server.restore_cold_copy(world.cold_copy)
    for each in world.postgres_collections():
        each.table.layout = copy.deepcopy(world.cold_layouts[each.name])
    world.drop_slots(world.slots_and_publications() - slots_in_use)
    write_past(world, next_id)


@change(1, Effect.REREAD, PostgresTable)
def crash_the_server(world, _):
    next_id = world.source.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint")
    with world.source_outage("the server crashes, and is started", Effect.REREAD):
        world.source_server.crash()
        world.source_server.start()
    write_past(world, next_id)


@change(1, Effect.REREAD, PostgresTable)
def crash_a_backend(world, _):
    """The postmaster stays up, so its start time does not show the recovery."""
    backend, next_id = world.source.run(
        "SELECT pg_backend_pid(), pg_snapshot_xmax(pg_current_snapshot())::text::bigint")[0]
    log = world.source_log()
    recoveries = log.read_text().count("ready to accept connections")
    with world.source_outage("a backend is killed, and the server recovers", Effect.REREAD):
        os.kill(backend, signal.SIGKILL)
        wait_for(lambda: log.read_text().count("ready to accept connections") > recoveries)
    write_past(world, next_id)


def write_past(world, next_id):
    """Writes rows under transaction ids that the server has given out before, and then uses up the rest of those ids,
    so that the server does not give itself away by a counter that is behind the checkpoints."""
    for each in world.postgres_collections():
        update_rows(world, each)
    world.note(None, "  source: transactions that write nothing use up the ids that were given out before")
    world.source.run(f"DO $$ BEGIN WHILE pg_current_xact_id()::text::bigint <= {next_id} LOOP COMMIT; END LOOP; END $$")


def start_a_late_commit(world, collection):
    """Leaves a transaction open over the coming run, behind a later one that commits."""
    table = collection.table
    statements = [table.insert([table.new_row()])]
    for row in some_rows(world, table, 1):
        statements.append(table.update(row["code"], amount=table.new_value("amount")))
    later = table.insert([table.new_row()])

    # SQLite has one writer at a time, and MariaDB's update may lock the gaps that an insert needs.
    if isinstance(table, SqliteTable):
        table.write_late(*statements)
    elif isinstance(table, MariaDbTable):
        table.write_late(statements[0])
        table.write(later)
    else:
        table.write_late(*statements)
        table.write(later)


# Each of these is one transaction, and needs no lock that a run holds.
DURING_A_RUN = [insert_rows, update_rows, delete_rows, replace_rows_with_as_many, update_a_key, swap_unique_values]
