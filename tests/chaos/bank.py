"""A bank that pgbench writes all the time, and the table sets that copy it.

Each transaction adds one amount to an account, a teller, a branch and the history. So the four tables have the same sum
in every state that the source has had, and hardly ever in a mix of two states.
"""
import subprocess
import threading
import time

from tests.harness.postgres import BIN

TABLES = ["pgbench_accounts", "pgbench_tellers", "pgbench_branches", "pgbench_history"]
SETS = {
    **{f"bank_{target}": {"tables": TABLES, "watermark": "xmin", "batch_rows": 200, "target": target}
       for target in ("local", "remote")},
    # The history has no replica identity, so it is polled beside the tables that follow the log.
    "bank_logged": {"tables": TABLES, "watermark": "log", "batch_rows": 200, "target": "remote",
                    "into": {"schema": "logged"}},
    # With no polled table, a backlog can be cut into several runs.
    "bank_cut": {"tables": TABLES[:3], "watermark": "log", "batch_rows": 200, "target": "local",
                 "log_bytes_per_run": 65536, "into": {"schema": "cut"}},
}

ROWS = """
INSERT INTO pgbench_branches SELECT n, 0 FROM generate_series(1, 3) n;
INSERT INTO pgbench_tellers SELECT n, 1 + n % 3, 0 FROM generate_series(1, 10) n;
INSERT INTO pgbench_accounts SELECT n, 1 + n % 3, 0 FROM generate_series(1, 500) n;
"""
TRANSFER = r"""
\set account random(1, 500)
\set teller random(1, 10)
\set branch random(1, 3)
\set amount random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :amount WHERE aid = :account;
UPDATE pgbench_tellers SET tbalance = tbalance + :amount WHERE tid = :teller;
UPDATE pgbench_branches SET bbalance = bbalance + :amount WHERE bid = :branch;
INSERT INTO pgbench_history VALUES (:teller, :branch, :account, :amount, clock_timestamp());
COMMIT;
"""
AMOUNTS = dict(zip(TABLES, ["abalance", "tbalance", "bbalance", "delta"]))


def schema_of(settings):
    return settings.get("into", {}).get("schema", "public")


def sample(database, tables=TABLES, schema="public"):
    """Returns each table's sum, and the number of transfers in the history or else 0, all as of one moment."""
    sums = ", ".join(f"(SELECT coalesce(sum({AMOUNTS[table]}), 0) FROM {schema}.{table})" for table in tables)
    transfers = f"(SELECT count(*) FROM {schema}.pgbench_history)" if "pgbench_history" in tables else 0
    return database.run(f"SELECT ARRAY[{sums}], {transfers}")[0]


def create_tables(database):
    """Makes them empty, with their primary and foreign keys."""
    subprocess.run([f"{BIN}/pgbench", "--initialize", "--init-steps=tpf", database.url], check=True,
                   capture_output=True)


class Bank(threading.Thread):
    """Runs pgbench a second at a time, since it ends when its server crashes. Holding `lock` keeps it still."""

    def __init__(self, url):
        super().__init__(daemon=True)
        self.url, self.lock, self.wanted = url, threading.Lock(), True
        self.start()

    def run(self):
        while self.wanted:
            time.sleep(0.05)
            with self.lock:
                subprocess.run([f"{BIN}/pgbench", "--no-vacuum", "--client=2", "--time=1", "--rate=30", "--file=-",
                                self.url], input=TRANSFER, text=True, capture_output=True, check=False)
