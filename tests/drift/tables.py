"""The source tables, each in the dialect of its database.

A column has a role, which is fixed, and a name and a type, which change. Changes and settings refer to roles.

    id, part   what a key is usually made of. `part` also chooses the partition
    code       unique, but for rows that were made equal on purpose. Statements find their rows by it
    amount     a small number that repeats
    note       awkward text, or NULL
    stamp      a counter that every write raises, so it can be a watermark
    extra*     columns that come and go
    serial*    likewise, but unique and never NULL, so one can be a key

Rows are dictionaries from role to text or None. All values but notes are whole numbers, which every type here spells
alike.
"""
import dataclasses
import sqlite3
import subprocess

import psycopg2

from tests.chaos.checker import require
from tests.harness.postgres import Database

NOTES = [None, None, "", "gone", "gone", "it's", 'a,"b"', "(1,2)", "Zoë 🌱", "two\nlines", " padded ", "NULL"]
PARTS = 4
CHANCE_OF_A_LARGE_NOTE = 0.15

# Whether the table, or else each of its partitions, has a replica identity.
HAS_IDENTITY = """
SELECT bool_and(relreplident = 'f' OR pg_get_replica_identity_index(oid) IS NOT NULL) FROM pg_class
WHERE relkind = 'r' AND (oid = %s::regclass OR oid IN (SELECT relid FROM pg_partition_tree(%s)))
"""


@dataclasses.dataclass
class Layout:
    """All that the campaign remembers of a table, and so all that it must take back when the server is restored."""
    names: dict
    types: dict
    key: tuple
    attached: list = dataclasses.field(default_factory=list)
    detached: list = dataclasses.field(default_factory=list)
    may_be_published: bool = False  # its last run was to follow the log, and found a replica identity


def literal(value):
    if value is None:
        return "NULL"
    return "'" + str(value).replace("'", "''") + "'"


def is_unique(rows, fields):
    return len({tuple(row[field] for field in fields) for row in rows}) == len(rows)


class Table:
    """What all kinds share. A subclass provides `execute`, `select`, `begin_late` and `end_late`."""

    TYPES = ["integer", "bigint", "numeric", "text"]

    def __init__(self, world, name, key=("id",), size=25):
        self.world = world
        self.name = name
        self.written = name  # the relation that takes the writes
        self.size = size
        self.late = None  # the session of a transaction that is yet to commit

        roles = ["id", "part", "code", "amount", "note", "stamp", "extra1", "extra2"]
        types = {role: "text" if role == "note" else "integer" for role in roles}
        self.layout = Layout({role: role for role in roles}, types, key)
        self.create()
        self.write(self.insert([self.new_row() for _ in range(size)]))

    def create(self):
        self.alter(f"CREATE TABLE {self.written} ({self.definition()})")

    def definition(self):
        layout = self.layout
        parts = [f"{name} {layout.types[role]}" for role, name in layout.names.items()]
        if layout.key:
            parts.append(f"PRIMARY KEY ({self.listed(layout.key)})")
        return ", ".join(parts)

    def listed(self, roles):
        return ", ".join(self.layout.names[role] for role in roles)

    def extras(self):
        return [role for role in self.layout.names if role.startswith(("extra", "serial"))]

    def parts(self):
        """The values of `part` that the table can take."""
        return list(range(PARTS))

    def new_value(self, role):
        random = self.world.random
        if role == "note":
            return random.choice(NOTES)
        if role == "part":
            return str(random.choice(self.parts()))
        if role == "amount":
            return str(random.randrange(12))
        if role.startswith("extra") and random.random() < 0.2:
            return None
        return self.world.next_number()

    def new_row(self):
        return {role: self.new_value(role) for role in self.layout.names}

    def rows(self, relation=None):
        """The committed rows, in an order that depends only on their values."""
        found = self.select(self.layout.names.values(), relation or self.written)
        return [dict(zip(self.layout.names, values)) for values in sorted(found, key=repr)]

    def visible_rows(self):
        """The rows of the relation that the collection reads."""
        return self.rows(self.name)

    def insert(self, rows, relation=None):
        """The statement that adds `rows`."""
        roles = self.layout.names
        values = ", ".join("(" + ", ".join(literal(row[role]) for role in roles) + ")" for row in rows)
        return f"INSERT INTO {relation or self.written} ({self.listed(roles)}) VALUES {values}"

    def update(self, code, /, **values):
        """The statement that sets `values`, and a new stamp, in the rows that have `code`."""
        names = self.layout.names
        values["stamp"] = self.world.next_number()
        assignments = ", ".join(f"{names[role]} = {literal(value)}" for role, value in values.items())
        return f"UPDATE {self.written} SET {assignments} WHERE {names['code']} = {code}"

    def delete(self, rows):
        """The statement that removes `rows`, and any that are equal to them."""
        codes = ", ".join(row["code"] for row in rows)
        return f"DELETE FROM {self.written} WHERE {self.layout.names['code']} IN ({codes})"

    def write(self, *statements):
        """Changes rows, in one transaction. Returns whether the source took it."""
        self.alter("BEGIN", *statements, "COMMIT")
        return True

    def alter(self, *statements):
        sql = "; ".join(statements)
        self.world.note(self.name, f"  source: {sql}")
        self.execute(sql)

    def write_late(self, *statements):
        """Leaves the statements uncommitted until `commit_late`."""
        sql = "; ".join(["BEGIN", *statements])
        self.world.note(self.name, f"  source, in another session: {sql}")
        self.late = self.begin_late(sql)

    def commit_late(self):
        if self.late:
            self.world.note(self.name, "  source, in that other session: COMMIT")
            self.end_late(self.late)
            self.late = None

    def truncate(self):
        self.alter(f"TRUNCATE {self.written}")

    def swap(self, rows):
        """Puts a new table with `rows` in this one's place."""
        successor = f"{self.name}_{self.world.next_number()}"
        filling = [self.insert(rows, successor)] if rows else []
        self.alter(f"CREATE TABLE {successor} ({self.definition()})", *filling, f"DROP TABLE {self.written}",
                   f"ALTER TABLE {successor} RENAME TO {self.written}")

    def alter_columns(self, action):
        self.alter(f"ALTER TABLE {self.written} {action}")


class PostgresTable(Table):
    connection = "postgres"

    def execute(self, sql):
        self.world.source.run(sql)

    def select(self, names, relation):
        return self.world.source.run(f"SELECT {', '.join(f'{name}::text' for name in names)} FROM {relation}")

    def new_value(self, role):
        """A large note is stored out of line, so the log leaves it out of an update that does not change it."""
        if role == "note" and self.world.random.random() < CHANCE_OF_A_LARGE_NOTE:
            return self.world.random.randbytes(1500).hex()
        return super().new_value(role)

    def write(self, *statements):
        # A crash can lose such a commit after a run has read it. Changes of layout are never lost in this way.
        try:
            return super().write("SET LOCAL synchronous_commit = off", *statements)
        except psycopg2.errors.ObjectNotInPrerequisiteState as refusal:
            self.execute("ROLLBACK")
            self.excuse(refusal)
            return False

    def begin_late(self, sql):
        session = Database(self.world.source.url)
        try:
            session.run(sql)
        except psycopg2.errors.ObjectNotInPrerequisiteState as refusal:
            session.close()
            self.excuse(refusal)
            return None
        return session

    def excuse(self, refusal):
        """A publication may refuse a write only if the table has lost its identity since the last run."""
        self.world.note(self.name, f"  the source refused that: {refusal.diag.message_primary}")
        require(self.layout.may_be_published, f"the application's write to {self.name} was refused: {refusal}")

    def has_identity(self):
        return bool(self.world.source.value(HAS_IDENTITY, self.name, self.name))

    def identity_index(self):
        """The name of the unique index on `code` that is the replica identity, or None."""
        return self.world.source.value("SELECT indexrelid::regclass::text FROM pg_index "
                                       "WHERE indrelid = %s::regclass AND indisreplident", self.name)

    def set_identity(self, identity):
        """`identity` is DEFAULT, FULL, NOTHING or INDEX."""
        code = self.layout.names["code"]
        if index := self.identity_index():
            self.alter(f"DROP INDEX {index}")
        if identity == "INDEX":
            index = f"identity_{self.world.next_number()}"
            self.alter(f"ALTER TABLE {self.name} ALTER {code} SET NOT NULL",
                       f"CREATE UNIQUE INDEX {index} ON {self.name} ({code})")
            identity = f"USING INDEX {index}"
        self.alter(f"ALTER TABLE {self.name} REPLICA IDENTITY {identity}")

    def end_late(self, session):
        session.run("COMMIT")
        session.close()

    def retype(self, role, new_type):
        name = self.layout.names[role]
        self.layout.types[role] = new_type
        self.alter_columns(f"ALTER {name} TYPE {new_type} USING {name}::{new_type}")

    def set_key(self, key):
        constraint = self.world.source.value(
            "SELECT conname FROM pg_constraint WHERE conrelid = %s::regclass AND contype = 'p'", self.written)
        self.layout.key = key
        if constraint:
            self.alter_columns(f"DROP CONSTRAINT {constraint}")
        if key:
            self.alter_columns(f"ADD PRIMARY KEY ({self.listed(key)})")


class PartitionedTable(PostgresTable):
    def create(self):
        self.alter(f"CREATE TABLE {self.name} ({self.definition()}) PARTITION BY LIST (part)")
        for part in range(PARTS):
            self.alter(f"CREATE TABLE {self.partition(part)} PARTITION OF {self.name} FOR VALUES IN ({part})")
            self.layout.attached.append(part)

    def partition(self, part):
        return f"{self.name}_{part}"

    def parts(self):
        return self.layout.attached

    def set_identity(self, identity):
        """Of the table, or of one partition, or of all."""
        relations = [self.name, *map(self.partition, self.layout.attached)]
        if identity != "DEFAULT" and self.world.random.random() < 0.5:
            relations = [self.world.random.choice(relations)]
        self.alter(*(f"ALTER TABLE {relation} REPLICA IDENTITY {identity}" for relation in relations))

    def alter_columns(self, action):
        # A detached partition would not follow the change, and so could never be attached again.
        while self.layout.detached:
            self.alter(f"DROP TABLE {self.partition(self.layout.detached.pop())}")
        super().alter_columns(action)


class MaterializedView(PostgresTable):
    """Writes go to a table underneath, and each is followed by a refresh."""

    def create(self):
        self.written = f"{self.name}_base"
        super().create()
        self.alter(f"CREATE MATERIALIZED VIEW {self.name} AS TABLE {self.written}",
                   f"CREATE UNIQUE INDEX ON {self.name} (id)")

    def write(self, *statements):
        return super().write(*statements, f"REFRESH MATERIALIZED VIEW CONCURRENTLY {self.name}")

    def truncate(self):
        self.write(f"TRUNCATE {self.written}")


class MariaDbTable(Table):
    connection = "mariadb"
    TYPES = ["integer", "bigint", "decimal(20)", "varchar(20)"]

    def execute(self, sql):
        self.world.mariadb.run(sql)

    def select(self, names, relation):
        # In hexadecimal, since the client prints a NULL and the text "NULL" alike.
        columns = ", ".join(f"hex(cast({name} AS char))" for name in names)
        lines = self.world.mariadb.run(f"SELECT {columns} FROM {relation}")
        return [[None if field == "NULL" else bytes.fromhex(field).decode() for field in line] for line in lines]

    def begin_late(self, sql):
        client = subprocess.Popen(
            ["mariadb", "--no-defaults", f"--socket={self.world.mariadb.folder}/socket", "--batch", "--unbuffered",
             "--skip-column-names", "--default-character-set=utf8mb4", "erp"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(f"{sql}; SELECT 'written';", file=client.stdin, flush=True)
        assert client.stdout.readline() == "written\n"
        return client

    def end_late(self, client):
        client.communicate("COMMIT;\n")
        assert client.returncode == 0

    def retype(self, role, new_type):
        self.layout.types[role] = new_type
        self.alter_columns(f"MODIFY {self.layout.names[role]} {new_type}")

    def set_key(self, key):
        if self.layout.key:
            self.alter_columns("DROP PRIMARY KEY")
        if key:
            self.alter_columns(f"ADD PRIMARY KEY ({self.listed(key)})")
        self.layout.key = key


class SqliteTable(Table):
    """SQLite can change neither a type nor a key in place, so the table is made again, as its manual advises."""

    connection = "sqlite"
    TYPES = ["integer", "bigint", "text"]

    def execute(self, sql):
        self.world.sqlite.executescript(sql)

    def select(self, names, relation):
        columns = ", ".join(f"cast({name} AS text)" for name in names)
        return self.world.sqlite.execute(f"SELECT {columns} FROM {relation}").fetchall()

    def begin_late(self, sql):
        session = sqlite3.connect(self.world.sqlite_path, isolation_level=None)
        session.executescript(sql)
        return session

    def end_late(self, session):
        session.execute("COMMIT")
        session.close()

    def truncate(self):
        self.alter(f"DELETE FROM {self.name}")

    def retype(self, role, new_type):
        self.layout.types[role] = new_type
        self.swap(self.rows())

    def set_key(self, key):
        self.layout.key = key
        self.swap(self.rows())
