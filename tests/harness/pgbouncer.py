"""A throw-away PgBouncer in transaction mode, in front of the scenarios' PostgreSQL."""
import pathlib
import shutil
import subprocess
import tempfile

import psycopg2

from .postgres import OWNER, PASSWORD, Database
from .waiting import free_port, wait_for


class Client(Database):
    """PgBouncer refuses the startup options that Database sends."""

    def __init__(self, url):
        self.url = url
        self.connection = psycopg2.connect(url)
        self.connection.autocommit = True


class PgBouncer:
    """Each database has a pool of `pool_size` server sessions, which are handed out in rotation."""

    def __init__(self, server, pool_size):
        self.port = free_port()
        self.clients = []
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="tidemark-pgbouncer-"))
        if OWNER:
            shutil.chown(self.folder, OWNER)

        (self.folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        (self.folder / "ini").write_text(f"""
[databases]
* = host=127.0.0.1 port={server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = md5
auth_file = {self.folder}/users
pool_mode = transaction
default_pool_size = {pool_size}
server_round_robin = 1
""")
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(["/usr/sbin/pgbouncer", self.folder / "ini"], user=OWNER, stderr=output)
        wait_for(lambda: "process up" in log.read_text())

    def url(self, database):
        return f"postgres://app:{PASSWORD}@127.0.0.1:{self.port}/{database.name}"

    def connect(self, database):
        """Another client of the pooler."""
        self.clients.append(Client(self.url(database)))
        return self.clients[-1]

    def in_sessions(self, database, count, sql):
        """Commits `sql` in each of `count` server sessions, and returns the results."""
        clients = [self.connect(database) for _ in range(count)]
        for client in clients:
            client.run("BEGIN")
        results = [client.run(sql) for client in clients]
        for client in clients:
            client.run("COMMIT")
        return results

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self.clients:
            client.close()
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)
