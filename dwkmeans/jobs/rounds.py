"""The rounds of a fit on the whole table."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dwkmeans.execution.blas import one_blas_thread
from dwkmeans.execution.table import Table
from dwkmeans.jobs.arranging import as_dense
from dwkmeans.jobs.inputs import Input
from dwkmeans.method.diagnostics.image import ImagePlan
from dwkmeans.method.fresh_fit import FreshFit
from dwkmeans.method.loop import Solver
from dwkmeans.method.refit import Refit
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, State
from dwkmeans.scan.block import Sample
from dwkmeans.storage.checkpoint import Checkpoint

logger = logging.getLogger(__name__)

#: Reads of the table in one round. dask-ml makes four; we add one for its centroids and one for D.
PASSES = {"fused": 1, "dask-ml": 6}


@dataclass(frozen=True)
class Rounds:
    data: Input
    table: Table
    settings: Settings
    method: FreshFit | Refit
    sample: Sample
    n_rows: int
    picture: ImagePlan | None
    checkpoint: Checkpoint | None
    sample_weight: Any

    def run(self, start: Start) -> tuple[State, bool, int]:
        """The last state, whether it has settled, and the passes that it took."""
        solver = "fused" if start.shapes else self.settings.solver
        describe = partial(
            self.table.describe, start.schema, self.picture.rows.ravel() if self.picture else np.empty(0, int)
        )
        loop = self.method.loop(self._solver(solver, start, describe), start, self.sample, self.n_rows)
        # Only the last round's profiles are kept, and the first round of most fits is never the last.
        only_measures = loop.is_refit or start.shapes is not None
        first = describe if only_measures else self._solver(solver, start, partial(self.table.scan, start.schema))
        saved = self.checkpoint.state(start) if self.checkpoint else None
        for state in loop.rounds(saved or replace(loop, solve=first).start(start.centers, start.weights)):
            logger.debug("Round %d: %s", len(state.history), state.history[-1])
            if self.checkpoint and state is not saved:
                self.checkpoint.save_state(state)
        return state, loop.converged(state), only_measures + (len(state.history) - only_measures) * PASSES[solver]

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
