"""One fit: the survey, the start, the rounds, and the labels."""

import contextlib
import importlib.metadata
import logging
import math
import platform
import secrets
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import dask.base
import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blas import one_blas_thread
from dwkmeans.execution.memory import BlockSize, measure_capacity
from dwkmeans.execution.scheduling import current_client, keeping_a_worker
from dwkmeans.execution.table import Table
from dwkmeans.jobs.arranging import for_fit
from dwkmeans.jobs.choices import steering_of, with_init_for
from dwkmeans.jobs.first_pass import first_pass
from dwkmeans.jobs.inputs import Input
from dwkmeans.jobs.last_round import Deliver, to_the_caller
from dwkmeans.jobs.refit import plan_refit, settings_of_refit
from dwkmeans.jobs.rounds import Rounds
from dwkmeans.method.diagnostics.image import ImagePlan, plan_image
from dwkmeans.method.fresh_fit import FreshFit
from dwkmeans.method.refit import Refit
from dwkmeans.method.result import build_model
from dwkmeans.method.sampling import Samples, working_sample
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Role
from dwkmeans.model.settings import Settings
from dwkmeans.storage.checkpoint import Checkpoint, Job

logger = logging.getLogger(__name__)

COLUMN_OPTIONS = ("raw", "categorical", "numeric", "describe_only")


def fit_table[Labels](
    data: Input,
    settings: Settings,
    deliver: Deliver[Labels],
    *,
    sample_weight: Any = None,
    cache: bool | str = "auto",
    checkpoint: Checkpoint | None = None,
    earlier: Model | None = None,
) -> tuple[Model, Labels]:
    """`deliver` runs each round that may be the last, and takes its labels."""
    if cache not in (True, False, "auto"):
        raise InputError(f'cache must be "auto", True or False; got {cache!r}.')
    data, refit = data.weighted_by(sample_weight), None
    if earlier:
        settings = settings_of_refit(settings, earlier)
        data, refit = plan_refit(earlier, data, settings)
    else:
        data = for_fit(data, settings)
    job, names = _job(data, settings, sample_weight, checkpoint, earlier), data.schema.names
    table = data.table(names, data.plan(names, BlockSize(**job.size)), sample_weight)
    settings.check_shape(table.n_rows, sum(column.role is Role.FEATURE for column in data.schema.columns))
    settings = replace(with_init_for(settings, data.schema), random_state=job.seed)
    method = refit or _fresh_fit(data, settings)

    with keeping_a_worker(), contextlib.ExitStack() as stack:
        if _is_worth_caching(data, table) if cache == "auto" else cache:
            table = replace(table, blocks=stack.enter_context(table.blocks.kept("Reading")), uncached=table.blocks)
        model, labels = _fit(data, table, settings, method, job, checkpoint, sample_weight, deliver)
    options = data.options | ({"sample_weight": sample_weight} if isinstance(sample_weight, str) else {})
    return replace(model, table_options=options), labels


def _job(
    data: Input, settings: Settings, sample_weight: Any, checkpoint: Checkpoint | None, earlier: Model | None
) -> Job:
    seed = secrets.randbits(31) if settings.random_state is None else settings.random_state
    job = Job({}, seed, asdict(data.block_size(data.schema.names, settings.k_range[1])))
    if not checkpoint:
        return job
    identity = {
        "input": data.source.fingerprint(),
        "columns": data.schema.names,
        "row weights": None if sample_weight is None else dask.base.tokenize(sample_weight),
        "na_values": [code if math.isfinite(code) else str(code) for code in data.missing_codes],
        **{option: sorted(getattr(data, option)) for option in COLUMN_OPTIONS},
        **settings.stored(),
        **({"init": dask.base.tokenize(earlier.clusters.centers, earlier.clusters.factors)} if earlier else {}),
    }
    return checkpoint.resume(
        job._replace(identity=identity), Settings().stored() | {option: [] for option in COLUMN_OPTIONS}
    )


def _is_worth_caching(data: Input, table: Table) -> bool:
    # Data in the client's memory would travel to a cluster again for each pass.
    would_travel = not data.source.lazy and current_client() is not None
    return (data.source.worth_caching or would_travel) and table.nbytes < measure_capacity().cache_bytes


def _fit[Labels](
    data: Input,
    table: Table,
    settings: Settings,
    method: FreshFit | Refit,
    job: Job,
    checkpoint: Checkpoint | None,
    sample_weight: Any,
    deliver: Deliver[Labels],
) -> tuple[Model, Labels]:
    """Each stage comes from the checkpoint if it is there, and goes into it if not."""
    # Counts that are mostly 0 are far from Gaussian, and a mixture would part their rows by length.
    is_adaptive = settings.shape == "adaptive" and not data.arrangement.is_sparse
    if checkpoint and (survey := checkpoint.survey()):
        logger.info("Resuming from the checkpoint")
        pilot = checkpoint.pilot()
    else:
        # A pilot spares a round, which is worth its search only where a round is a read.
        wants_pilot = data.source.lazy and settings.solver == "fused" and not is_adaptive
        survey, pilot = first_pass(table, settings, method if wants_pilot and isinstance(method, FreshFit) else None)
        if checkpoint:
            checkpoint.save_survey(job, survey, pilot)

    sample = working_sample(survey)
    if start := checkpoint and checkpoint.start():
        samples = Samples.of(sample, survey, start.remote_rows, start.schema)
    else:
        logger.info("Trying starts on a sample of %s rows", f"{len(survey.sample):,}")
        # The products are small, and their last bits must not depend on the number of cores.
        with one_blas_thread():
            start, samples = method.start(survey, sample)
        if checkpoint:
            checkpoint.save_start(start)

    picture = _plan_picture(data)
    shown = picture.rows.ravel() if picture else np.empty(0, int)
    rounds = Rounds(data, table, settings, method, survey, samples, shown, checkpoint, sample_weight)
    if is_adaptive and isinstance(method, FreshFit) and not start.shapes:
        if settings.solver == "dask-ml":
            state, _, passes, *_ = rounds.run(start, None, to_the_caller)
            start = replace(start, centers=state.stats.centers, weights=state.weights, passes=passes)
        with one_blas_thread():
            start = method.adapt(start, samples.transformed, survey.n_rows)
        if checkpoint:
            checkpoint.save_start(start)

    state, converged, passes, last, labels = rounds.run(start, pilot, deliver)
    run = {"weighted": table.weights is not None, "converged": converged, "n_passes": 1 + start.passes + passes}
    with one_blas_thread():
        selection = method.select(samples.transformed, start, state, survey.n_rows)
        model = build_model(
            survey,
            samples,
            last.sample,
            start,
            state,
            settings,
            selection,
            norms=last.norms,
            versions=_versions(),
            **run,
        )
    image = picture.image(state.stats.raw.pixels) if picture and state.stats.raw else None
    return replace(model, image=image, changes=method.changes(samples.transformed, state.clusters)), labels


def _fresh_fit(data: Input, settings: Settings) -> FreshFit:
    steering = steering_of(settings, data.schema)
    return FreshFit(
        data.schema, settings, steering, data.raw, data.no_ids, is_mostly_zeros=data.stored_per_row is not None
    )


def _plan_picture(data: Input) -> ImagePlan | None:
    layout = data.source.layout
    return layout and plan_image(dict(zip(layout.dims, data.source.label_shape(0), strict=True)), layout.rising_dims)


@cache
def _versions() -> dict[str, str]:
    packages = ("dwkmeans", "dask", "dask-ml", "numba", "numpy", "zarr")
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in packages}
