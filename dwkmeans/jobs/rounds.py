"""The rounds of a fit on the whole table."""

import logging
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.execution.blas import one_blas_thread
from dwkmeans.execution.table import Table
from dwkmeans.jobs.arranging import as_dense
from dwkmeans.jobs.inputs import Input
from dwkmeans.jobs.last_round import Deliver, LastRound
from dwkmeans.method.calibration import from_pilot
from dwkmeans.method.fresh_fit import FreshFit
from dwkmeans.method.loop import Solver
from dwkmeans.method.refit import Refit
from dwkmeans.method.sampling import Samples
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Pilot, Start, State
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.model.survey import Survey
from dwkmeans.storage.checkpoint import Checkpoint

logger = logging.getLogger(__name__)

#: Reads of the table in one round. dask-ml makes four; we add one for its centroids and one for D.
PASSES = {"fused": 1, "dask-ml": 6}


class Outcome[Labels](NamedTuple):
    state: State
    converged: bool
    passes: int
    last: LastRound
    labels: Labels


@dataclass(frozen=True)
class Rounds:
    data: Input
    table: Table
    settings: Settings
    method: FreshFit | Refit
    survey: Survey
    samples: Samples
    shown: np.ndarray  # the rows of the label image
    checkpoint: Checkpoint | None
    sample_weight: Any

    def run[Labels](self, start: Start, pilot: Pilot | None, deliver: Deliver[Labels]) -> Outcome[Labels]:
        latest: deque[tuple[LastRound, Labels]] = deque(maxlen=1)

        def conclude(clusters: Clusters) -> ClusterStats:
            last = LastRound(self.data, self.table, self.survey, self.samples, start.schema, clusters, self.shown)
            stats, labels = deliver(last)
            latest.append((last, labels))
            return stats

        solver, scan = "fused" if start.shapes else self.settings.solver, partial(self.table.scan, start.schema)
        loop = self.method.loop(self._solver(solver, start, scan), start, self.samples.transformed, self.survey.n_rows)
        loop = replace(loop, conclude=self._solver(solver, start, conclude), sample_is_whole=self.survey.is_whole)
        only_measures = loop.is_refit or start.shapes is not None
        if not (first := (saved := self.checkpoint and self.checkpoint.state(start))):
            with one_blas_thread():
                calibration = pilot and from_pilot(pilot, self.survey, self.samples, start)
            first = (replace(loop, conclude=conclude) if only_measures else loop).start(
                start.centers, start.weights, calibration
            )
        for state in loop.rounds(first):
            logger.debug("Round %d: %s", len(state.history), state.history[-1])
            # The last round is not saved: a job that resumes needs its pass again anyway, for the labels.
            if self.checkpoint and state is not saved and not loop.has_ended(state):
                self.checkpoint.save_state(state)
        passes = only_measures + (len(state.history) - only_measures) * PASSES[solver]
        return Outcome(state, loop.converged(state), passes, *latest[0])

    def _solver(self, name: str, start: Start, scan: Solver) -> Solver:
        if name == "fused":
            return scan
        from dwkmeans.execution.dask_ml_solver import solve_with_dask_ml

        table, data = self.table, as_dense(self.data)
        if self.data.arrangement.is_sparse:
            table = data.table(
                table.names,
                data.plan(table.names, data.block_size(table.names, len(start.centers))),
                self.sample_weight,
            )
        # Its tasks each set and restore the limit, and would leave it at 1 when they overlap.
        return one_blas_thread()(partial(solve_with_dask_ml, table, start.schema, scan))
