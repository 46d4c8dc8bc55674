#!/usr/bin/env python
"""Kill workers and jobs, and scale the blocks, on `dask scheduler` and `dask worker` processes on loopback.

python scripts/trials.py FOLDER [SECTION ...]
"""

import contextlib
import io
import itertools
import pickle
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
from benchmark import LARGE, Table, command_seconds, peak_megabytes, run_sections, stored
from distributed import Client, get_task_stream
from distributed.comm.utils import from_frames
from planted import Planted
from services import DWKMEANS, Services

from dwkmeans import WKMeans, open_table
from dwkmeans.cli.main import main
from dwkmeans.execution import blocks
from dwkmeans.method.sampling import sample_size
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Column, Schema

#: Clusters that overlap, so that a fit takes several rounds.
OVERLAPPING = Planted(spread=0.6)


@contextlib.contextmanager
def cluster(folder: Path, n_workers: int) -> Iterator[tuple[Services, Client, list]]:
    with Services(folder / "elsewhere") as services:
        address = services.scheduler()
        workers = [services.worker(address) for _ in range(n_workers)]
        with Client(address) as client:
            client.wait_for_workers(n_workers)
            yield services, client, workers


def dead_workers(folder: Path) -> Table:
    """One of two workers is killed during a fit, with and without the cache in turn."""
    yield ["Kills", "While the fit ran", "Identical models"]
    path, file = stored(folder, OVERLAPPING, ".zarr"), folder / "model.json"

    def fit(cache: bool) -> tuple[bytes, float]:
        start = time.perf_counter()
        WKMeans(8, random_state=0, cache=cache).fit(path).save(file)
        return file.read_bytes(), time.perf_counter() - start

    with cluster(folder, 2) as (services, client, workers):
        expected, durations = fit(False)[0], [fit(False)[1], fit(True)[1]]
        same = during = 0
        for trial, share in enumerate(np.random.default_rng(0).random(20)):
            victim = workers.pop(0)
            threading.Timer(moment := share * durations[trial % 2], victim.kill).start()
            model, seconds = fit(bool(trial % 2))
            same, during = same + (model == expected), during + (moment < seconds)
            victim.wait()
            workers.append(services.worker(client.scheduler.address))
            client.wait_for_workers(2)
    yield ["20", str(during), str(same)]


def killed_jobs(folder: Path) -> Table:
    """The command gets SIGKILL between its first pass and its end, and is run again."""
    yield ["Kills", "While the job ran", "Identical models and labels", "Most passes repeated"]
    run = folder / "killed"

    def result() -> list[bytes]:
        return [file.read_bytes() for file in (run / "model.json", *sorted((run / "labels.zarr/cluster/c").iterdir()))]

    def job(seconds: float | None) -> tuple[int, float]:
        """The passes that it finished, and how long it ran once it had its workers."""
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        next(line for line in process.stderr if line.startswith("Running on"))
        start = time.perf_counter()
        with contextlib.suppress(subprocess.TimeoutExpired):
            assert process.wait(seconds) == 0
        process.kill()
        process.wait()
        return process.stderr.read().count("Pass "), time.perf_counter() - start

    with cluster(folder, 2) as (_, client, _):
        command = [*DWKMEANS, "fit", stored(folder, OVERLAPPING, ".zarr"), "-k", "8", "--seed", "0", "-o", str(run)]
        command += ["--cache", "no", "--overwrite", "--scheduler", client.scheduler.address]
        job(None)
        (passes, duration), expected = job(None), result()
        same = during = repeated = 0
        for share in np.random.default_rng(0).random(30):
            shutil.rmtree(run)
            before, _ = job(share * duration)
            if not (run / "_SUCCESS").exists():
                # A pass that was cut off counts as repeated too.
                during, repeated = during + 1, max(repeated, before + job(None)[0] - passes + (before < passes))
            same += result() == expected
    yield ["30", str(during), str(same), str(repeated)]


def one_sweep(table: Any) -> float:
    centers, start = np.random.default_rng(0).standard_normal((8, len(table.names))), time.perf_counter()
    table.scan(Schema(tuple(map(Column, table.names))), Clusters(centers, np.ones(len(table.names))))
    return time.perf_counter() - start


def scaling(folder: Path) -> Table:
    """One pass in blocks of the default size, with no cache."""
    yield ["Store", "One worker", "Its time outside tasks", "Two workers", "Their time outside tasks", "Faster by"]
    for planted in (LARGE, Planted(40_000_000)):
        (one, idle), (two, both_idle) = (timed_pass(folder, planted, n_workers) for n_workers in (1, 2))
        yield [
            f"{planted.rows:,} × 50",
            f"{one:.2f} s",
            f"{idle:.1%}",
            f"{two:.2f} s",
            f"{both_idle:.1%}",
            f"{one / two:.2f}×",
        ]


def timed_pass(folder: Path, planted: Planted, n_workers: int) -> tuple[float, float]:
    """The median time of a pass, and the share of it that the workers spend in no task."""
    data = open_table(stored(folder, planted, ".zarr"))
    with cluster(folder, n_workers):
        table = data.table(data.features, data.plan(data.features, data.block_size(data.features, 8)))
        one_sweep(table)
        with get_task_stream() as stream:
            times = [one_sweep(table) for _ in range(5)]
    spans = (span for task in stream.data for span in task["startstops"] if span["action"] == "compute")
    return statistics.median(times), 1 - sum(span["stop"] - span["start"] for span in spans) / n_workers / sum(times)


def many_blocks(folder: Path) -> Table:
    """2M × 50 cut into ever more blocks, so that Dask's own costs are nearly all that is left."""
    yield ["Blocks", "Tasks in a pass", "Graph", "Pass", "Peak of the scheduler", "Peak of the client", "Sample rows"]
    data = open_table(stored(folder, Planted(), ".npy"))
    for count in (1000, 10_000, 100_000):
        table = data.table(data.features, np.arange(count + 1) * (2_000_000 // count))
        with cluster(folder, 2) as (services, _, _):
            sample = table.survey(sample_size(50, 8), np.random.default_rng(0)).sample
            with mock.patch.object(blocks, "compute", wraps=blocks.compute) as spy:
                seconds = one_sweep(table)
            peaks = [f"{peak_megabytes(pid):,.0f} MB" for pid in (services.scheduler_process.pid, psutil.Process().pid)]
        graph = spy.call_args.args[0]
        size = f"{len(pickle.dumps(graph)) / 1e6:.1f} MB"
        yield [f"{count:,}", f"{len(graph):,}", size, f"{seconds:.1f} s", *peaks, f"{len(sample):,}"]


def labelling(folder: Path) -> Table:
    """`dwkmeans predict` on two workers. Bytes are those of all the messages that the client receives."""
    yield ["Rows", "Output", "Time", "Bytes to the client"]
    run = str(folder / "labelling")
    command_seconds("fit", stored(folder, Planted(), ".zarr"), "-k", "8", "-o", run, "--overwrite")
    with cluster(folder, 2) as (_, client, _):
        for planted, suffix in itertools.product((Planted(), LARGE), (".zarr", ".parquet")):
            line = [
                "predict",
                run,
                stored(folder, planted, ".zarr"),
                "-o",
                f"{run}-labels{suffix}",
                "--overwrite",
                "-q",
            ]
            received, start = [], time.perf_counter()

            async def counted(frames: Any, *others: Any, received: list = received, **options: Any) -> Any:
                received.extend(memoryview(frame).nbytes for frame in frames)
                return await from_frames(frames, *others, **options)

            with mock.patch("distributed.comm.tcp.from_frames", counted), contextlib.redirect_stdout(io.StringIO()):
                assert main([*line, "--scheduler", client.scheduler.address]) == 0
            yield [
                f"{planted.rows:,}",
                suffix[1:],
                f"{time.perf_counter() - start:.1f} s",
                f"{sum(received) / 1e3:,.0f} kB",
            ]


if __name__ == "__main__":
    run_sections(__doc__, [dead_workers, killed_jobs, scaling, many_blocks, labelling])
