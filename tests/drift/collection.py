"""A collection as the campaign models it: its settings, what they make of a source's rows, and what has happened to it
since its last successful run.

Each condition and projection is written twice, in SQL for Tidemark and in Python for the comparison.
"""
import enum
import hashlib


class Effect(enum.Enum):
    """What a change means for the next run. The first two leave it no reason to read everything."""
    NOTHING_LOST = "rows were added at the source, or the change concerns no row"
    ROWS = "rows were updated or deleted at the source"
    REREAD = "the run may have to read everything"
    IDENTITY = "a table or Tidemark's database was replaced, so a renamed column may pass for a new one"


CONDITIONS = {
    "most amounts": ("{amount}::bigint % 4 <> 0", lambda row: int(row["amount"]) % 4 != 0),
    "not gone": ("{note} <> 'gone'", lambda row: row["note"] not in (None, "gone")),
    "one part": ("{part} = 1", lambda row: row["part"] == "1"),
}


def mask_note(row):
    if row["note"] is None:
        return None
    return hashlib.md5(row["note"].encode()).hexdigest()


# A projection is the roles that it passes on unchanged, and the columns that it computes.
PROJECTIONS = {
    "narrow": (["id", "part", "code", "amount"], {}),
    "computed": (["id", "part", "code", "stamp", "note"],
                 {"doubled": ("{amount}::bigint * 2", lambda row: str(int(row["amount"]) * 2))}),
    "masked": (["id", "part", "code", "amount"], {"note": ("md5({note})", mask_note)}),
    "without a key": (["amount", "note"], {}),
}


class Collection:
    def __init__(self, table, watermark, log_bytes_per_run=None, **fixed_settings):
        self.table = table
        self.name = table.name
        self.fixed_settings = fixed_settings

        self.watermark = self.first_watermark = watermark
        self.log_bytes_per_run = log_bytes_per_run
        self.condition = None
        self.projection = None
        self.key = None
        self.excluded = set()
        self.missing = None
        self.applied = None  # the settings that Tidemark has

        self.effects = {Effect.IDENTITY}
        self.reloaded = False
        self.has_new_database = False  # Tidemark's own database is younger than the last successful run
        self.loaded_settings = None
        self.loaded_columns = {}  # `columns()` at the last successful run
        self.loaded_rows = []  # the source's rows at that run
        self.lost_columns = set()  # the names in the copy of columns that the source has dropped
        self.dump = None  # an earlier state of the copy, as SQL
        self.dump_is_of_a_dropped_copy = False
        self.forgotten_columns = set()  # restored from such a dump, so that Tidemark cannot know who filled them

    def settings(self):
        names = self.table.layout.names
        settings = {"source": self.table.connection, "table": self.name, "into": {}, **self.fixed_settings}
        if self.watermark:
            settings["watermark"] = names.get(self.watermark, self.watermark)
        if self.watermark and self.table.connection != "postgres":
            settings["window"] = {"lookback": "0"}
        if self.watermark == "log" and self.log_bytes_per_run:
            settings["log_bytes_per_run"] = self.log_bytes_per_run
        if self.key:
            settings["key"] = [names[role] for role in self.key]
        if self.excluded_names():
            settings["exclude"] = self.excluded_names()

        if self.missing:
            settings["into"]["missing"] = self.missing
        if self.condition:
            settings["into"]["condition"] = CONDITIONS[self.condition][0].format(**names)
        if self.projection:
            passed, computed = PROJECTIONS[self.projection]
            projection = {names[role]: names[role] for role in passed}
            for role, (expression, _) in computed.items():
                projection[names.get(role, role)] = expression.format(**names)
            settings["into"]["projection"] = projection
        return settings

    def is_stranger(self):
        """With a new database and other settings, nothing tells Tidemark that this collection loaded the copy."""
        return self.has_new_database and self.settings() != self.loaded_settings and not self.missing

    def may_await_writers(self):
        """Whether the next run may have to begin following the log anew, for which it waits for open transactions."""
        return self.watermark == "log" and bool(self.effects & {Effect.REREAD, Effect.IDENTITY})

    def excluded_names(self):
        return [name for role, name in self.table.layout.names.items() if role in self.excluded]

    def columns(self):
        """The columns that a run fills, from role to name."""
        names = self.table.layout.names
        if self.projection:
            passed, computed = PROJECTIONS[self.projection]
            return {role: names.get(role, role) for role in [*passed, *computed]}
        return {role: name for role, name in names.items() if role not in self.excluded}

    def source_key(self):
        return self.key or self.table.layout.key

    def copy_key(self):
        """The roles of the copy's key. It has none if a projection leaves out a column of the source's."""
        key = self.source_key()
        return key if set(key) <= set(self.columns()) else ()

    def expected(self, source_rows):
        """The rows that the copy must hold, by role."""
        columns = self.columns()
        computed = PROJECTIONS[self.projection][1] if self.projection else {}
        rows = []
        for row in source_rows:
            if self.condition and not CONDITIONS[self.condition][1](row):
                continue
            values = {**row, **{role: compute(row) for role, (_, compute) in computed.items()}}
            rows.append({role: values[role] for role in columns})

        # Under a key, equal rows that a projection gives are one row, as a customer is for each of their orders.
        if self.projection and self.copy_key():
            return list({tuple(row.values()): row for row in rows}.values())
        return rows

    def dropped_columns(self):
        """The names in the copy of the columns that the source has lost, before the last run or since."""
        roles = {*self.table.layout.names, "doubled"}
        newly_lost = {name for role, name in self.loaded_columns.items() if role not in roles}
        return (self.lost_columns | newly_lost) - {*self.columns().values(), *self.excluded_names()}

    def record_success(self, source_rows):
        self.lost_columns = self.dropped_columns()
        self.loaded_columns = self.columns()
        self.forgotten_columns -= set(self.loaded_columns.values())
        self.loaded_rows = source_rows
        self.effects = set()
        self.reloaded = False
        self.has_new_database = False
        self.missing = None
        self.loaded_settings = self.settings()
        self.table.layout.may_be_published = self.watermark == "log" and self.table.has_identity()
