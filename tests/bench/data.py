"""The data sets, each with a checksum that does not depend on the types that a tool chose."""
import dataclasses


@dataclasses.dataclass
class Data:
    columns: dict  # {name: (type, SQL for row n)}

    def create(self):
        return f"CREATE TABLE t ({', '.join(f'{n} {kind}' for n, (kind, _) in self.columns.items())}, PRIMARY KEY (id))"

    def fill(self, database, rows):
        database.run(f"{self.create()}; INSERT INTO t SELECT {', '.join(value for _, value in self.columns.values())} "
                     f"FROM generate_series(1, {rows}) n")
        database.run("VACUUM ANALYZE t")
        return database

    def checksum(self, database):
        table = database.value("SELECT oid::regclass::text FROM pg_class "
                               "WHERE relname = 't' AND relnamespace::regnamespace::text !~ 'staging'")
        values = ", ".join(f"{name}::{kind}" for name, (kind, _) in self.columns.items())
        return database.run(f"SELECT count(*), sum(hashtextextended(ROW({values})::text, 0)) FROM {table}")


STAMP = "timestamptz", "timestamptz '2024-01-01' + n * interval '1 s'"
PLAIN = Data({
    "id": ("bigint", "n"), "account": ("integer", "n % 5000"), "quantity": ("integer", "n % 97"),
    "amount": ("numeric(14,2)", "n * 0.37"), "score": ("float8", "n / 8.0"), "active": ("boolean", "n % 3 = 0"),
    "updated_at": STAMP, "name": ("text", "'name ' || n"), "email": ("text", "'user' || n || '@example.com'"),
    "note": ("text", "repeat(md5(n::text), 3)")})
UNFRIENDLY = Data({
    "id": ("uuid", "md5(n::text)::uuid"), "quantity": ("integer", "nullif(n % 4, 1)"), "updated_at": STAMP,
    "amount": ("numeric(14,2)", "CASE WHEN n % 3 > 0 THEN n * 0.37 END"),
    "name": ("text", "CASE WHEN n % 5 > 0 THEN 'Größe \"' || n || E'\" 東京\\t🌱' END"),
    "details": ("jsonb", "(SELECT jsonb_object_agg('field' || k, jsonb_build_array(n * k, 'é' || k)) "
                         "FROM generate_series(1, 20) k)")})
