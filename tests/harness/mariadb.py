"""A throw-away MariaDB."""
import contextlib
import subprocess
import tempfile
import uuid

from .waiting import free_port, wait_for

PASSWORD = "maria-password-CANARY"


class MariaDb(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.folder, port = self.enter_context(tempfile.TemporaryDirectory()), free_port()
        common = ["--no-defaults", f"--datadir={self.folder}", "--innodb-log-file-size=16M", "--debug-no-sync"]
        subprocess.run(["/usr/sbin/mariadbd", *common, "--user=root", "--bootstrap"], input=b"", check=True,
                       capture_output=True)
        server = self.enter_context(subprocess.Popen(
            ["/usr/sbin/mariadbd", *common, "--user=root", "--skip-grant-tables", f"--socket={self.folder}/socket",
             "--bind-address=127.0.0.1", f"--port={port}", "--max-allowed-packet=64M"], stderr=subprocess.DEVNULL))
        self.callback(server.kill)
        wait_for(lambda: self.client("CREATE DATABASE erp CHARACTER SET utf8mb4").returncode == 0)
        self.url = f"Driver=MariaDB Unicode;Server=127.0.0.1;Port={port};Database=erp;UID=app;PWD={PASSWORD}"

    def client(self, sql):
        return subprocess.run(["mariadb", "--no-defaults", f"--socket={self.folder}/socket", "--batch",
                               "--skip-column-names", "--default-character-set=utf8mb4"],
                              input=sql, text=True, capture_output=True)

    def run(self, sql):
        done = self.client(f"USE erp; SET time_zone = '+00:00'; {sql}")
        assert done.returncode == 0, done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]

    @contextlib.contextmanager
    def defaults(self, **settings):
        """Changes what new sessions start with."""
        self.run("SET " + ", ".join(f"GLOBAL {name} = {value!r}" for name, value in settings.items()))
        try:
            yield
        finally:
            self.run("SET " + ", ".join(f"GLOBAL {name} = DEFAULT" for name in settings))

    @contextlib.contextmanager
    def transaction(self, sql):
        """Runs the statements at once, and commits them at the end of the block."""
        name = uuid.uuid4().hex
        self.run(f"XA START '{name}'; {sql}; XA END '{name}'; XA PREPARE '{name}'")
        try:
            yield
        finally:
            self.run(f"XA COMMIT '{name}'")
