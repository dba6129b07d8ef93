"""A folder, a topic and an ODBC database that are written all the time, and what their targets must equal."""
import random
import sqlite3
import threading
import time

COLLECTIONS = {
    "files_remote": {"source": "inbox", "files": "*.csv", "settle": "0s", "batch_kb": 1, "target": "remote"},
    "kafka_local": {"source": "bus", "topic": "events", "target": "local"},
    "odbc_remote": {"source": "lite", "table": "items", "watermark": "version", "window": {"lookback": "0"},
                    "target": "remote"},
}


class Outside(threading.Thread):
    """Holding `lock` keeps it still. Each row is (n, amount, version), and the amounts of a file add up to zero."""

    def __init__(self, folder, kafka, seed):
        super().__init__(daemon=True)
        self.folder, self.kafka, self.random = folder, kafka, random.Random(seed)
        self.lock, self.wanted, self.files, self.messages = threading.Lock(), True, {}, []
        self.lite = sqlite3.connect(folder / "lite.db", isolation_level=None, check_same_thread=False)
        self.lite.executescript("PRAGMA journal_mode = wal; PRAGMA synchronous = off;"
                                "CREATE TABLE items (n integer PRIMARY KEY, amount integer, version integer)")
        self.connections = {"inbox": {"type": "files", "url": str(folder)}, "bus": {"type": "kafka", "url": kafka.url},
                            "lite": {"type": "odbc", "url": f"Driver=SQLite3;Database={folder}/lite.db"}}
        self.write()
        self.start()

    def write(self):
        version, n = len(self.messages), self.random.randrange(300)
        self.files[n] = [(n, amount, version) for amount in (n, n, -2 * n)]
        (self.folder / "next.tmp").write_text("n,amount,version\n" + "".join("%d,%d,%d\n" % r for r in self.files[n]))
        (self.folder / "next.tmp").rename(self.folder / f"{n}.csv")
        self.messages.append((n, 0, version))
        self.kafka.send({"n": n, "amount": 0, "version": version}, partition=n % 2)
        self.lite.execute("REPLACE INTO items VALUES (?, 0, ?)", (n, version))

    def run(self):
        while self.wanted:
            time.sleep(0.15)
            with self.lock:
                self.write()

    def stop(self):
        self.wanted = False
        self.join()

    def expected(self):
        return {"files_remote": sum(self.files.values(), []), "kafka_local": self.messages,
                "odbc_remote": self.lite.execute("SELECT * FROM items").fetchall()}
