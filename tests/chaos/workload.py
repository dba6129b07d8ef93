"""Sources that are written all the time, in ways that let a checker judge a target at any moment.

Every transaction leaves the sum of its table's amounts at zero, so half a run shows. It also adds one to the
table's progress and a row to the journal, so a target can be held against the snapshot in its checkpoint.
"""
import random
import threading
import time

import psycopg2

from tests.harness.postgres import Database

STATIC_ROWS = 40
SCHEMA = f"""
CREATE TABLE journal (written text, xid xid8 DEFAULT pg_current_xact_id());
CREATE TABLE accounts (id int PRIMARY KEY, amount int DEFAULT 0, version int DEFAULT 0, at timestamptz DEFAULT now());
CREATE TABLE ledger (amount int, at timestamptz DEFAULT now());
ALTER TABLE ledger REPLICA IDENTITY FULL;
CREATE TABLE pairs (pair int, amount int);
CREATE TABLE static AS SELECT n AS id, 0 AS amount FROM generate_series(1, {STATIC_ROWS}) n;
CREATE VIEW balances AS TABLE accounts;
INSERT INTO accounts SELECT generate_series(1, 60);
INSERT INTO pairs SELECT n / 2, n % 2 * 2 - 1 FROM generate_series(0, 59) n;
"""
WRITES = {
    "accounts": """INSERT INTO accounts AS t (id, amount, version) VALUES ({low}, {n}, 1), ({high}, -{n}, 1)
                   ON CONFLICT (id) DO UPDATE
                   SET amount = t.amount + excluded.amount, version = t.version + 1, at = now()""",
    "ledger": "INSERT INTO ledger (amount) VALUES ({n}), ({n}), (-2 * {n})",
    "pairs": "DELETE FROM pairs WHERE pair = {n}; INSERT INTO pairs VALUES ({low}, {n}), ({low}, -{n})",
}
PROGRESS = {"accounts": "coalesce(sum(version), 0) / 2", "ledger": "count(*) / 3"}

KINDS = {
    "keyed": {"table": "accounts", "watermark": "at"},
    "keyless": {"table": "ledger", "watermark": "at"},
    "appended": {"table": "static", "into": {"mode": "append"}},
}
COLLECTIONS = {
    **{f"{kind}_{target}": {**settings, "target": target}
       for kind, settings in KINDS.items() for target in ("local", "remote")},
    "view_remote": {"table": "balances", "key": "id", "watermark": "at", "window": {"lookback": "0"},
                    "target": "remote"},
    "replaced_local": {"table": "pairs", "allow_shrink": True, "target": "local"},
    "keyed_logged": {"table": "accounts", "watermark": "log", "target": "local"},
    # With no key, a transaction that lands twice shows. The table keeps growing, and faults have it read whole.
    "keyless_logged": {"table": "ledger", "watermark": "log", "log_bytes_per_run": 65536, "batch_rows": 2000,
                       "target": "remote"},
}


class Writer(threading.Thread):
    """Holding `lock` keeps it still."""

    def __init__(self, url, seed):
        super().__init__(daemon=True)
        self.url, self.random, self.lock, self.wanted = url, random.Random(seed), threading.Lock(), True
        self.start()

    def write(self, source):
        table = self.random.choice(list(WRITES))
        values = {"n": self.random.randrange(1, 40), "low": self.random.randrange(1, 40),
                  "high": self.random.randrange(40, 400)}
        source.run(f"BEGIN; {WRITES[table].format(**values)}; INSERT INTO journal VALUES ('{table}')")
        if self.random.random() < 0.03:
            time.sleep(self.random.uniform(0.5, 3))  # a commit that comes runs later
        source.run("COMMIT" if self.random.random() < 0.95 else "ROLLBACK")

    def run(self):
        source = None
        while self.wanted:
            time.sleep(0.05)
            with self.lock:
                try:
                    source = source or Database(self.url)
                    self.write(source)
                except psycopg2.Error:
                    source = source and source.close()
