"""A real PostgreSQL server with pgvector, on loopback."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from benchmarks.harness.servers import free_ports

PASSWORD = "s3cret-word"


def is_installed():
    return all(map(shutil.which, ("initdb", "pg_ctl", "postgres")))


def major_version():
    printed = subprocess.check_output(["postgres", "--version"], text=True)
    return int(re.search(r"\d+", printed)[0])


class Postgres:
    def __init__(self, folder, settings):
        self.folder = folder
        self.port = free_ports(1)[0]
        self._numbers = count()
        self.databases = []
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        (folder / "password").write_text(PASSWORD)
        options = "-U ticnn --pwfile password -A scram-sha-256 -E UTF8 --no-sync"
        # A language's collation, as on most servers, and not the order of code points.
        collation = "--no-locale --locale-provider icu --icu-locale en"
        self._strategy = "STRATEGY file_copy"
        if major_version() < 15:  # which takes the environment's collation, and always copies files
            collation = ""
            self._strategy = ""
        self._run("initdb", "-D", "data", *options.split(), *collation.split())
        settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        with (folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{k} = '{v}'\n" for k, v in {"port": self.port, **settings}.items())

    def start(self):
        self._run("pg_ctl", "-D", "data", "-l", "log", "--wait", "start")

    def crash(self):
        """Stop without a checkpoint, so that the next start recovers from the log."""
        if (self.folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "-D", "data", "--mode", "immediate", "--wait", "stop")

    def url(self, database):
        return f"postgresql://ticnn:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def database(self, options=""):
        """The URL of a new, empty one."""
        name = f"d{next(self._numbers)}"
        self.databases.append(name)
        sql(self.url("postgres"), f"CREATE DATABASE {name} {self._strategy} {options}")
        return self.url(name)

    def drop(self, names):
        for name in names:
            sql(self.url("postgres"), f"DROP DATABASE {name} WITH (FORCE)")

    def _run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, user=self._user, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def connect(url):
    import psycopg

    return psycopg.connect(url, autocommit=True, options="-c search_path=ticnn,public")


def sql(url, statement):
    with connect(url) as db:
        rows = db.execute(statement)
        return rows.fetchall() if rows.description else None


@contextmanager
def locked(url, table):
    """Whoever needs the table waits, which holds a job at a known step."""
    with closing(connect(url)) as db:
        db.execute(f"BEGIN; LOCK TABLE {table}")
        yield


@contextmanager
def running_postgres(**settings):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to others
        server = Postgres(Path(folder), settings)
        try:
            server.start()
            yield server
        finally:
            server.crash()
