#!/usr/bin/env python
"""Run configs/slurm.sh and dask-jobqueue on a real SLURM of one node, and break the jobs in mid-fit.

    apt-get install slurmctld slurmd slurm-client munge iproute2
    python scripts/slurm.py FOLDER [SECTION ...]

Run it as root. SLURM lives in a temporary folder and in namespaces of its own, with loopback alone, so that
nothing can reach it and no process outlives the script. FOLDER keeps the table, the runs and the jobs' logs.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import zarr
from benchmark import Table, run_sections, stored
from dask_jobqueue import SLURMCluster
from distributed import Client
from planted import Planted
from services import Services, wait_until

from dwkmeans import WKMeans

#: Clusters that overlap and a small tolerance, so that a fit lasts.
PLANTED, TOL = Planted(1_000_000, spread=0.6), 1e-7
BATCH_SCRIPT = Path(__file__).absolute().parents[1] / "configs/slurm.sh"
NAMESPACES = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
CONFIG = """
ClusterName=trial
SlurmctldHost=localhost
AuthInfo=socket={home}/munge.socket,cred_expire=5  # a requeued job waits this long, by default 120 s
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc  # the machine's cgroups are not ours to change
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=4096
PartitionName=all Nodes=ALL Default=YES
"""


def call(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextlib.contextmanager
def slurm() -> Iterator[None]:
    socket.sethostname("localhost")
    call("ip", "link", "set", "lo", "up")
    call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # with 127.0.0.1 alone, SLURM resolves no name
    with tempfile.TemporaryDirectory() as name, Services(home := Path(name)) as services:
        home.chmod(0o755)  # munged insists
        (config := home / "slurm.conf").write_text(CONFIG.format(home=home))
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.update(SLURM_CONF=str(config), PATH=path, TMPDIR=name)
        call("mungekey", "--create", f"--keyfile={home}/munge.key-file")
        files = (f"--{option}={home}/munge.{option}" for option in ("socket", "key-file", "pid-file", "seed-file"))
        services.run("munged", "--foreground", *files)
        wait_until((home / "munge.socket").exists)
        services.run("slurmctld", "-D")
        services.run("slurmd", "-D")
        wait_until(lambda: call("sinfo", "--noheader", "--format=%T") == "idle")
        yield


def jobs(*filters: str) -> list[str]:
    """Those that wait, run or are ending."""
    return call("squeue", "--noheader", "--format=%i", *filters).split()


def yes(is_so: bool) -> str:
    return "yes" if is_so else "NO"


def batch_script(folder: Path) -> Table:
    """configs/slurm.sh with two workers. Times run from the last submission or the requeueing."""
    yield ["Job", "To the first pass", "To the end", "Broken in mid-fit", "Lease freed", "Resumed", "Identical result"]
    path, run = stored(folder, PLANTED, ".zarr"), folder / "run"
    work, log = run / ".unfinished", folder / "job.log"

    def submit() -> str:
        log.write_text("")
        sizes = ["--nodes=1", "--ntasks-per-node=2", "--cpus-per-task=1"]
        fit = [path, run, "-k", "8", "--seed", "0", "--cache", "no", "--tol", str(TOL)]
        return call("sbatch", "--parsable", f"--chdir={folder}", f"--output={log}", *sizes, BATCH_SCRIPT, *fit)

    def finish(job: str) -> list[str]:
        start, before = time.perf_counter(), len(log.read_text())
        wait_until(lambda: "Running on" in log.read_text()[before:])
        first_pass = time.perf_counter() - start
        wait_until(lambda: not jobs(), 120)
        assert "JobState=COMPLETED" in call("scontrol", "show", "job", job), log.read_text()
        return [f"{seconds:.0f} s" for seconds in (first_pass, time.perf_counter() - start)]

    def result() -> tuple[bytes, dict[str, bytes]]:
        labels = zarr.open_group(run / "labels.zarr", mode="r")
        return (run / "model.json").read_bytes(), {name: array[...].tobytes() for name, array in labels.arrays()}

    shutil.rmtree(run, ignore_errors=True)
    yield ["Unbroken", *finish(submit()), "", "", "", ""]
    expected = result()
    for command in ("scancel", "scontrol requeue"):
        shutil.rmtree(run)
        job = submit()
        wait_until((work / "survey.npz").exists)
        call(*command.split(), job)
        wait_until(lambda: not jobs("--states=RUNNING,COMPLETING"))
        in_mid_fit = (work / "survey.npz").exists() and not (run / "_SUCCESS").exists()
        # A lease left behind would keep out a job on another node, which this one node would not show.
        is_free = not any(work.glob("lease-*"))
        times = finish(submit() if command == "scancel" else job)
        checks = in_mid_fit, is_free, "Resuming" in log.read_text(), result() == expected
        yield [f"`{command}`", *times, *map(yes, checks)]


def jobqueue(folder: Path) -> Table:
    """An adaptive SLURMCluster of up to two jobs starts with none, and one is cancelled."""
    yield ["To the first worker", "To the end", "Jobs cancelled", "In mid-fit", "Same model as on threads"]
    path, file, checkpoint = stored(folder, PLANTED, ".zarr"), folder / "model.json", folder / "checkpoint"
    survey = checkpoint / ".dwkmeans-checkpoint/survey.npz"

    def fit() -> bytes:
        shutil.rmtree(checkpoint, ignore_errors=True)
        WKMeans(8, random_state=0, tol=TOL, cache=False, checkpoint=checkpoint).fit(path).save(file)
        return file.read_bytes()

    expected = fit()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        SLURMCluster(
            cores=1,
            memory="2GiB",
            log_directory=folder,
            scheduler_options=local,
            worker_extra_args=["--no-dashboard"],
        ) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        cluster.adapt(minimum=0, maximum=2)
        start, model = time.perf_counter(), pool.submit(fit)
        wait_until(client.nthreads)
        first_worker = time.perf_counter() - start
        wait_until(survey.exists)
        working = client.run(os.getenv, "SLURM_JOB_ID").values()
        call("scancel", victim := min(working))
        wait_until(lambda: victim not in jobs())
        in_mid_fit, is_same = survey.exists(), model.result() == expected
        times = [f"{seconds:.0f} s" for seconds in (first_worker, time.perf_counter() - start)]
    yield [*times, f"1 of {len(working)}", yes(in_mid_fit), yes(is_same)]


if __name__ == "__main__":
    if os.getppid() != 1 or socket.if_nameindex() != [(1, "lo")]:
        # The shell stays as the first process, to reap SLURM's orphans.
        os.execvp("unshare", [*NAMESPACES, "bash", "-c", '"$@"; exit', "bash", *sys.orig_argv])
    with slurm():
        run_sections(__doc__, [batch_script, jobqueue])
