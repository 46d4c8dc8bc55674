"""Wires one fit: the survey, the start, the rounds and the checkpoint."""

import contextlib
import importlib.metadata
import logging
import platform
import secrets
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any, NamedTuple

import dask.base
import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blas import one_blas_thread
from dwkmeans.execution.memory import measure_capacity
from dwkmeans.execution.scheduling import current_client, keeping_a_worker
from dwkmeans.execution.table import Table, survey_table, sweep_table
from dwkmeans.jobs.inputs import Input
from dwkmeans.method.loop import Loop, Solver
from dwkmeans.method.prepare.scaling import prepare
from dwkmeans.method.result import build_model
from dwkmeans.method.search.start import find_start
from dwkmeans.method.survey import Survey, sample_size
from dwkmeans.model.fitted import Model, unusable_value
from dwkmeans.model.settings import Settings
from dwkmeans.scan.transforms import Taming
from dwkmeans.storage.checkpoint import Checkpoint, Job

logger = logging.getLogger(__name__)

LARGEST_VALUE = 1e140  # whose square, and that of its inverse, still adds up in float64
#: Reads of the table in one round. dask-ml makes four; we add one for its centroids and one for D.
PASSES = {"fused": 1, "dask-ml": 6}


class Fitted(NamedTuple):
    model: Model
    table: Table  # cached, if it was for the fit, until the context ends
    uncached: Table


@contextlib.contextmanager
def fitting(
    data: Input,
    settings: Settings,
    *,
    sample_weight: Any = None,
    cache: bool | str = "auto",
    checkpoint: Checkpoint | None,
) -> Iterator[Fitted]:
    if cache not in (True, False, "auto"):
        raise InputError(f'cache must be "auto", True or False; got {cache!r}.')
    data = data.weighted_by(sample_weight)
    names, k = data.features, settings.k_range[1]
    job = Job(
        {}, secrets.randbits(31) if settings.random_state is None else settings.random_state, data.block_size(names, k)
    )
    if checkpoint:
        weights = sample_weight if sample_weight is None else dask.base.tokenize(sample_weight)
        identity = {"input": data.source.fingerprint(), "columns": names, "row weights": weights, **asdict(settings)}
        identity["na_values"] = data.missing_codes
        job = checkpoint.resume(job._replace(identity=identity))
    settings = replace(settings, random_state=job.seed)
    table = uncached = data.table(names, data.plan(names, job.size), sample_weight)
    settings.check_shape(table.n_rows, len(names))

    with keeping_a_worker(), contextlib.ExitStack() as stack:
        if cache == "auto":
            # Data in the client's memory would travel to a cluster again for each pass.
            helps = data.source.worth_caching or (not data.source.lazy and current_client() is not None)
            cache = helps and table.nbytes < measure_capacity().cache_bytes
        if cache:
            table = replace(table, blocks=stack.enter_context(table.blocks.kept("Reading")))
        yield Fitted(_fit(data, table, settings, job, checkpoint), table, uncached)


def _fit(data: Input, table: Table, settings: Settings, job: Job, checkpoint: Checkpoint | None) -> Model:
    k = settings.k_range[1]
    survey = checkpoint.survey() if checkpoint else None
    if survey is None:
        survey = survey_table(table, sample_size(len(table.names), k), np.random.default_rng([job.seed, 0, 0]))
        _check_values(survey, table.names)
        settings.check_shape(survey.n_rows, len(table.names))
        if checkpoint:
            checkpoint.save_survey(job, survey)
    else:
        logger.info("Resuming from the checkpoint")

    logger.info("Trying starts on a sample of %s rows", f"{len(survey.sample):,}")
    # The products are small, and their last bits must not depend on the number of cores.
    with one_blas_thread():
        prepared = prepare(survey, k, tame=settings.scaling == "auto")
        start = find_start(prepared, settings, job.seed)
    solver = _solver(settings.solver, table, prepared.taming)
    loop = Loop(
        solver, settings.make_rule(), start.scaling, prepared.sample, settings.max_iter, settings.tol, hurry=True
    )
    saved = checkpoint.state() if checkpoint else None
    for state in loop.rounds(saved or loop.start(start.centers, start.weights)):
        logger.debug("Round %d: %s", len(state.history), state.history[-1])
        if checkpoint and state is not saved:
            checkpoint.save_state(state)

    with one_blas_thread():
        return build_model(
            table.names, survey, prepared, start, state, settings,
            named=data.source.named, missing_codes=data.missing_codes, weighted=table.weights is not None,
            left_out=data.left_out, versions=_versions(),
            converged=loop.converged(state), n_passes=1 + len(state.history) * PASSES[settings.solver],
        )  # fmt: skip


def _solver(name: str, table: Table, taming: Taming) -> Solver:
    if name == "fused":
        return partial(sweep_table, table, taming)
    from dwkmeans.execution.dask_ml_solver import solve_with_dask_ml

    # Its tasks each set and restore the limit, and would leave it at 1 when they overlap.
    return one_blas_thread()(partial(solve_with_dask_ml, table, taming))


def _check_values(survey: Survey, names: list[str]) -> None:
    has_values = survey.low <= survey.high
    if not has_values.any():
        raise InputError("Every cell of the table is missing. Check the input, and how it marks missing values.")
    for extremes in (survey.high, survey.low):
        if (too_large := has_values & (np.abs(extremes) > LARGEST_VALUE)).any():
            raise unusable_value(names[too_large.argmax()], extremes[too_large.argmax()])
    spans = survey.high - survey.low
    if (too_small := (spans > 0) & (spans < 1 / LARGEST_VALUE)).any():
        raise InputError(
            f"Column {names[too_small.argmax()]!r} spans only {spans[too_small][0]:g}, which is too little to "
            "square. Rescale it, or exclude it."
        )


@cache
def _versions() -> dict[str, str]:
    packages = ("dwkmeans", "dask", "dask-ml", "numba", "numpy", "zarr")
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in packages}
