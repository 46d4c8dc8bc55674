#!/usr/bin/env python
"""Score the default settings against known classes, beside plain baselines, and print Markdown tables.

A FOLDER holds labelled tables: Parquet files with a column `label`, or .npz files with `x` and `label`. With no
FOLDER, the tables are those that scikit-learn ships. Clusters are scored by the adjusted Rand index (ARI), and
selected columns by the accuracy of five nearest neighbours on them.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import labelled
import numpy as np
import pandas as pd
from benchmark import Table, print_table
from labelled import Labelled, Score
from levels import LEVELS
from mechanisms import SWITCHES, without
from sklearn.exceptions import ConvergenceWarning
from troubles import CASES, LIMITS, blobs, uneven_spreads

from dwkmeans import WKMeans

Maker = Callable[[int], Labelled]  # from a seed
Tables = dict[str, Labelled]

FIRST_SEED = 100  # the tests use lower ones
#: A table counts as better or worse without a mechanism if its score moves by more than this.
NOTABLE = 0.02


class Task(NamedTuple):
    title: str
    ours: Score
    baselines: dict[str, Score]
    suits: Callable[[Labelled], bool] = lambda _: True


CLUSTERS = Task("ARI with the true k", labelled.dwkmeans_ari, {"k-means": labelled.kmeans_ari})
AUTOMATIC_K = Task(
    "ARI with automatic k",
    labelled.automatic_k_ari,
    {"best silhouette": labelled.best_silhouette_ari},
    lambda table: table.k in labelled.AUTO_KS,
)
SELECTION = Task(
    "Accuracy on a quarter of the columns",
    labelled.selection_accuracy,
    {"random": labelled.random_columns_accuracy, "PCA loadings": labelled.pca_loadings_accuracy},
    lambda table: table.n_real >= labelled.FEWEST_TO_SELECT_FROM,
)
#: These leave the clusters at a given k as they are. All others are judged by those clusters.
JUDGED_BY = {"stability": AUTOMATIC_K, "forward-regression": SELECTION}


def variants(tables: Tables, task: Task) -> dict[str, dict[str, Maker]]:
    suited = {name: table for name, table in tables.items() if task.suits(table)}
    return {
        "clean": {name: lambda _, table=table: table for name, table in suited.items()},
        "with noise": {name: lambda seed, t=table: labelled.with_noise(t, seed) for name, table in suited.items()},
    }


def planted_makers() -> dict[str, Maker]:
    return {
        name: lambda seed, make=make: Labelled.of(*make(np.random.default_rng(seed)))
        for name, make in (CASES | LEVELS | LIMITS).items()
    }


def measure(score: Score, makers: dict[str, Maker], seeds: range) -> pd.DataFrame:
    """A row for each table, and a column for each seed."""
    return pd.DataFrame([[score(make(seed), seed) for seed in seeds] for make in makers.values()], list(makers))


def with_mean(columns: dict[str, pd.Series]) -> Table:
    scores = pd.DataFrame(columns)
    yield ["Table", *scores]
    for name, row in scores.iterrows():
        yield [name, *(f"{score:.2f}" for score in row)]
    yield ["**Mean**", *(f"**{score:.3f}**" for score in scores.mean())]


def real(task: Task, tables: Tables, seeds: range) -> Table:
    return with_mean(
        {
            f"{method}, {variant}": measure(score, makers, seeds).mean(axis=1)
            for variant, makers in variants(tables, task).items()
            for method, score in {**task.baselines, "dwkmeans": task.ours}.items()
        }
    )


def planted(seeds: range) -> Table:
    theirs, ours = (measure(score, planted_makers(), seeds) for score in (labelled.kmeans_ari, labelled.dwkmeans_ari))
    return with_mean({"k-means": theirs.mean(axis=1), "dwkmeans": ours.mean(axis=1), "Worst seed": ours.min(axis=1)})


def planted_k(seeds: range) -> Table:
    yield ["Tables", "The right k", "Exactly the real columns"]
    kinds = {
        "with noise columns": lambda rng, k: blobs(k=k, seed=rng),
        "with none": lambda rng, k: blobs(k=k, seed=rng, noise=0),
        "with noise columns and uneven spreads": uneven_spreads,
    }
    for name, make in kinds.items():
        hits = []
        for seed in seeds:
            for k in labelled.AUTO_KS:
                model = WKMeans("auto", random_state=seed).fit(make(np.random.default_rng([seed, k]), k)[0])
                hits.append([model.n_clusters_ == k, model.get_support(indices=True).tolist() == [*range(5)]])
        yield [name, *(f"{count} of {len(hits)}" for count in np.sum(hits, axis=0))]


def each_mechanism(names: list[str], tables: Tables, seeds: range) -> Table:
    def scores(task: Task) -> dict[str, pd.Series]:
        groups = variants(tables, task) | {"planted": planted_makers() if task is CLUSTERS else {}}
        return {group: measure(task.ours, makers, seeds).mean(axis=1) for group, makers in groups.items()}

    yield ["Without", "Real, clean", "Real, with noise", "Planted", "Worse / better", "Largest loss", "Largest gain"]
    for task in (CLUSTERS, AUTOMATIC_K, SELECTION):
        judged = [name for name in names if JUDGED_BY.get(name, CLUSTERS) is task]
        if not judged:
            continue
        whole = scores(task)
        means = (f"**{each.mean():.3f}**" if len(each) else "" for each in whole.values())
        yield [f"**Nothing: {task.title}**", *means, "", "", ""]
        for name in judged:
            with without([name]):
                changes = {group: each - whole[group] for group, each in scores(task).items()}
            yield [name, *_summary(changes)]


def _summary(changes: dict[str, pd.Series]) -> list[str]:
    pooled = pd.Series({f"{name} ({group})": each[name] for group, each in changes.items() for name in each.index})
    worse, better = pooled[pooled < -NOTABLE], pooled[pooled > NOTABLE]
    return [
        *(f"{each.mean():+.3f}" if len(each) else "" for each in changes.values()),
        f"{len(worse)} / {len(better)}",
        f"{worse.min():+.2f} {worse.idxmin()}" if len(worse) else "",
        f"{better.max():+.2f} {better.idxmax()}" if len(better) else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=3, metavar="N")
    parser.epilog = f"mechanisms: {', '.join(SWITCHES)}"
    switches, names = parser.add_mutually_exclusive_group(), {"choices": list(SWITCHES), "metavar": "MECHANISM"}
    switches.add_argument("--without", nargs="+", default=[], help="switch these off together", **names)
    switches.add_argument("--each-mechanism", nargs="*", help="switch off one at a time: these, or all", **names)
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    warnings.simplefilter("ignore", ConvergenceWarning)
    tables, seeds = labelled.read_tables(arguments.folders), range(FIRST_SEED, FIRST_SEED + arguments.seeds)

    if arguments.each_mechanism is not None:
        changes = each_mechanism(arguments.each_mechanism or list(SWITCHES), tables, seeds)
        print_table("The change in score without each mechanism. Below 0, the mechanism helps.", changes)
        return
    with without(arguments.without):
        for task in (CLUSTERS, AUTOMATIC_K, SELECTION):
            if any(map(task.suits, tables.values())):
                print_table(f"{task.title}, on real tables.", real(task, tables, seeds))
        print_table("ARI on planted tables.", planted(seeds))
        print_table("Automatic k on well-separated clusters, with k from 2 to 12.", planted_k(seeds))


if __name__ == "__main__":
    main()
