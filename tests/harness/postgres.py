"""A throw-away PostgreSQL, in which Tidemark is an ordinary role with a password."""
import glob
import itertools
import os
import shutil
import subprocess
import tempfile

import psycopg2

from .waiting import free_port

BIN = max(glob.glob("/usr/lib/postgresql/*/bin"))
OWNER = "postgres" if os.geteuid() == 0 else None
PASSWORD = "app-password-CANARY"
QUICK = {"fsync": "off", "max_connections": 200, "max_prepared_transactions": 5, "autovacuum": "off"}


class Database:
    def __init__(self, url):
        self.url = url
        self.connection = psycopg2.connect(url, options="-c TimeZone=UTC -c DateStyle=ISO -c extra_float_digits=3")
        self.connection.autocommit = True

    def run(self, sql, *args):
        with self.connection.cursor() as cursor:
            cursor.execute(sql, args or None)
            return cursor.fetchall() if cursor.description else None

    def value(self, sql, *args):
        rows = self.run(sql, *args)
        return rows[0][0] if rows else None

    def column(self, sql, *args):
        return [row[0] for row in self.run(sql, *args)]

    def contents(self, table):
        """Every row as text, in an order that does not depend on the table's."""
        return sorted(self.column(f"SELECT ROW(t.*)::text FROM {table} t"))

    def types(self, table):
        return dict(self.run("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
                             "WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped "
                             "ORDER BY attnum", table))

    def has(self, table):
        return self.value("SELECT to_regclass(%s) IS NOT NULL", table)

    def begin(self, sql=""):
        """Another session, with a transaction left open."""
        session = Database(self.url)
        session.run(f"BEGIN; {sql}")
        return session

    def close(self):
        self.connection.close()


class Server:
    def __init__(self, settings=QUICK, primary=None, preload=None, language=None, parent=None, programs=BIN):
        self.programs = programs
        self.folder = tempfile.mkdtemp(prefix="tidemark-postgres-", dir=parent)
        self.port = free_port()
        self.numbers = itertools.count()
        self.crashes = 0
        self.env, self.full_disk = None, f"{self.folder}/full"
        if OWNER:
            shutil.chown(self.folder, OWNER)
        if primary:
            self.program("pg_basebackup", "-D", self.folder, "-d", primary.url("postgres", "postgres"), "-R", "-c",
                         "fast")
        else:
            self.program("initdb", "-D", self.folder, "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8", "-N",
                         "--auth=reject")
        with open(f"{self.folder}/pg_hba.conf", "w") as rules:
            rules.write("host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n")
        with open(f"{self.folder}/postgresql.conf", "a") as conf:
            own = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "",
                   "password_encryption": "md5"}
            conf.writelines(f"{name} = '{value}'\n" for name, value in {**own, **settings}.items())
        if preload:  # copied to where the server's user can read it
            self.env = {"LD_PRELOAD": shutil.copy(preload, self.folder), "FULL_DISK": self.full_disk}
        if language:  # of its messages. gettext heeds this variable, so no locale need be installed.
            self.env = {"LANGUAGE": language}
        with open(f"{self.folder}/PG_VERSION") as version:
            self.version = int(version.read())
        self.start()
        if not primary:
            self.admin(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")

    def program(self, name, *args, check=True):
        return subprocess.run([f"{self.programs}/{name}", *args], user=OWNER, cwd="/", env=self.env, check=check,
                              stdout=subprocess.DEVNULL).returncode

    def is_ready(self):
        return self.program("pg_isready", "-h", "127.0.0.1", "-p", str(self.port), check=False) == 0

    def start(self):
        self.program("pg_ctl", "start", "-D", self.folder, "-l", f"{self.folder}/log")

    def crash(self, check=True):
        self.crashes += 1
        self.program("pg_ctl", "stop", "-D", self.folder, "-m", "immediate", check=check)

    def stop(self):
        self.program("pg_ctl", "stop", "-D", self.folder, "-m", "fast")

    def save_cold_copy(self, folder):
        """Stops the server, copies its files to `folder` as a snapshot of its volume would, and starts it again."""
        self.stop()
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(["cp", "-a", self.folder, folder], check=True)
        self.start()

    def restore_cold_copy(self, folder):
        """Takes the server back to a cold copy. It stays on its timeline, and gives out transaction ids again."""
        self.crash()
        shutil.rmtree(self.folder)
        subprocess.run(["cp", "-a", folder, self.folder], check=True)
        self.start()

    def promote(self):
        self.program("pg_ctl", "promote", "-D", self.folder)

    def url(self, database, role="app"):
        return f"postgres://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def admin(self, sql, database="postgres"):
        session = Database(self.url(database, "postgres"))
        try:
            return session.run(sql)
        finally:
            session.close()

    def create_database(self):
        name = f"db{next(self.numbers)}"
        strategy = "STRATEGY file_copy" if self.version >= 15 else ""
        self.admin(f"CREATE DATABASE {name} OWNER app {strategy}")
        database = Database(self.url(name))
        database.name = name
        return database

    def drop_database(self, database):
        database.close()
        self.admin(f"DROP DATABASE {database.name} WITH (FORCE)")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if os.path.exists(f"{self.folder}/postmaster.pid"):
            self.crash()
        shutil.rmtree(self.folder)
