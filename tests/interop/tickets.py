"""A table that is written back to a real server, while the workers that do so are killed."""
import signal


class Tickets:
    """`read_remote` returns the server's rows as (id, title, body)."""

    def __init__(self, site, read_remote, table="tickets"):
        self.site, self.read_remote, self.table, self.collection = site, read_remote, table, f"push_{table}"
        self.run(f"CREATE TABLE {table} (id int PRIMARY KEY, title text, body text)")

    def run(self, sql):
        return self.site.database.run(sql)

    def insert(self, first, last):
        self.run(f"""INSERT INTO {self.table}
                     SELECT n, 'Größe ' || n, 'It''s "' || n || '" 🌱' FROM generate_series({first}, {last}) n""")

    def assert_equal(self):
        assert sorted(self.read_remote()) == sorted(self.run(f"TABLE {self.table}"))

    def sync(self):
        (run,) = self.site.json("sync", self.collection)
        self.assert_equal()
        return run

    def sync_fails(self):
        return self.site.run("sync", self.collection, status=1).stderr

    def sync_under_kills(self, kills):
        """Kills each worker when the server has carried out its request, and nothing of the answer has been noted."""
        site = self.site
        site.run("apply")
        site.arm("write.sent")
        run = site.rpc("run.start", collection=self.collection)["run"]
        for kills_left in reversed(range(kills)):
            worker = site.owner_of(site.await_hit("write.sent"))
            worker.signal_all(signal.SIGKILL)
            worker.wait(30)
            if kills_left:
                site.arm("write.sent")
            site.start_workers()
        ended = site.await_run(run)
        assert ended["state"] == "succeeded", ended
        self.assert_equal()

    def create_edit_and_remove(self):
        """Leaves the rows 1 to 8, and 13 to 15."""
        self.insert(1, 12)
        self.sync_under_kills(3)
        self.run(f"UPDATE {self.table} SET title = title || '!', body = 'Edited' WHERE id % 2 = 0")
        self.sync_under_kills(2)
        self.run(f"DELETE FROM {self.table} WHERE id > 8")
        self.sync_under_kills(2)
        self.insert(13, 15)
        self.run(f"UPDATE {self.table} SET body = 'Again' WHERE id <= 4")
        assert self.sync()["rows_written"] == 7
        assert self.sync()["rows_written"] == 0


def start_cluster(site):
    site.start_coordinators(1, lease="2s")
    site.start_workers()


# The examples' schedules would start runs of their own, and each kill costs a retry.
UNSCHEDULED = {"schedule: 1m": "retries: 10"}
