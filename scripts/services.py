"""Real processes on loopback for the tests and the trials: a Dask cluster, and S3, web, SFTP and PostgreSQL servers."""

import contextlib
import glob
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time

DWKMEANS = [sys.executable, "-m", "dwkmeans"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Services(contextlib.ExitStack):
    """Starts processes in a folder of their own, and kills them at the end."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def start(self, module, *arguments, env=None):
        return self.run(sys.executable, "-m", module, *map(str, arguments), env=env)

    def run(self, *command, env=None):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | (env or {}), **quiet)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def scheduler(self, *arguments, env=None):
        port = free_port()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler_process = self.start("dask", "scheduler", "--port", port, *local, *arguments, env=env)
        wait_until(lambda: is_listening(port))
        return f"127.0.0.1:{port}"

    def worker(self, address, env=None):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--no-nanny"]
        return self.start("dask", "worker", address, "--nthreads", 1, "--memory-limit", "2GB", *local, env=env)

    def s3(self):
        port = free_port()
        self.s3_process = self.start("moto.server", "-H", "127.0.0.1", "-p", port)
        wait_until(lambda: is_listening(port))
        return {"endpoint_url": f"http://127.0.0.1:{port}", "key": "test-key-id", "secret": "test-secret-value"}

    def web(self):
        return f"http://127.0.0.1:{self._serve('web')}"

    def sftp(self):
        return f"sftp://me:hush@127.0.0.1:{self._serve('sftp')}"

    def _serve(self, protocol):
        self.start("file_servers", protocol, port := free_port(), env={"PYTHONPATH": os.path.dirname(__file__)})
        wait_until(lambda: is_listening(port))
        return port

    def postgres(self):
        """The connection string of a new server, or None if PostgreSQL is not installed. It refuses to run as root."""
        initdb = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or shutil.which("initdb")
        if not initdb:
            return None
        folder, port = self.enter_context(tempfile.TemporaryDirectory()), free_port()
        how = {
            "user": "postgres" if os.geteuid() == 0 else None,
            "cwd": folder,
            "check": True,
            "stdout": subprocess.DEVNULL,
        }
        if how["user"]:
            shutil.chown(folder, how["user"])
        subprocess.run(
            [initdb, "-D", folder, "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"], **how
        )
        control = [os.path.join(os.path.dirname(initdb), "pg_ctl"), "-D", folder]
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "-l", "log", "start"], **how)
        self.callback(subprocess.run, [*control, "-m", "immediate", "stop"], **how)
        return f"host=127.0.0.1 port={port} user=tester dbname=postgres"
