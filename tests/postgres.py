"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support import free_port, program

PASSWORD = "not-a-real-password"


class Postgres:
    def __enter__(self):
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
        self._bin = Path(program("initdb", os.pathsep.join([*debian, os.environ["PATH"]]))).parent
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="rulesctl-pg-")), free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self.url = f"postgresql://rules:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--no-sync", "-U", "rules", "-A", "trust", "-E", "UTF8")
        self.start()
        return self

    def __exit__(self, *failure):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, name, *arguments, check=True):
        command = [self._bin / name, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c max_connections=200"
        options += " -c fsync=off -c autovacuum=off"  # neither matters unless the machine itself fails or runs for long
        self._run("pg_ctl", "-w", "-l", self._folder / "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)

    def new_store(self):
        schema = f"s{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{self.url}?options=-csearch_path%3D{schema}"

    @contextmanager
    def pooled(self):
        """The URL of an empty database behind PgBouncer, which lends two connections a transaction at a time."""
        name, port = f"d{uuid.uuid4().hex}", free_port()
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        settings = self._folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={self.port} user=rules\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        command = [program("pgbouncer", f"/usr/sbin{os.pathsep}{os.environ['PATH']}"), settings]
        with subprocess.Popen(command, user=self._user, stderr=subprocess.PIPE, text=True) as pooler:
            try:
                next(line for line in pooler.stderr if "process up" in line)
                yield f"postgresql://rules@127.0.0.1:{port}/{name}"
            finally:
                pooler.terminate()
