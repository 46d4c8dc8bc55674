"""The user's weights and groups of columns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import ari, mixed

from dwkmeans import InputError, WKMeans

RNG = np.random.default_rng(0)
LOUD, QUIET = RNG.integers(2, size=(2, 800))
#: Four columns split the rows one way, and two split them another way.
TABLE = pd.DataFrame(
    {f"loud_{at}": RNG.normal(5 * LOUD) for at in range(4)}
    | {"income": RNG.normal(7 * QUIET), "plan": np.array(["basic", "plus"])[QUIET], "noise": RNG.normal(size=800)}
)


def fit(table=TABLE, k=2, **options):
    return WKMeans(k, random_state=0, **options).fit(table)


def test_with_no_steering_the_many_columns_win():
    assert ari(LOUD, fit().labels_) > 0.95


@pytest.mark.parametrize("rule", ["absolute", "squared", "sparse"])
@pytest.mark.parametrize(
    "steering",
    [
        {"column_weights": {"income": 10}},
        {"column_weights": {"plan": 10}},
        {"column_weights": {"loud_*": 0.05}},
        {"column_weights": {"loud_*": 0}},
        {"column_groups": {"loud": "loud_*"}},
    ],
    ids=str,
)
def test_steering_picks_the_other_split(steering, rule):
    assert ari(QUIET, fit(rule=rule, **steering).labels_) > 0.95


def test_a_weight_multiplies_the_learned_factor():
    table = TABLE.filter(like="loud").assign(loud_3=np.where(LOUD ^ (TABLE.index % 10 == 0), "yes", "no"))
    plain, steered = (fit(table, smoothing=0, column_weights=own) for own in (None, {"loud_1": 3, "loud_3": 0.5}))
    assert ari(plain.labels_, steered.labels_) == 1
    ratios = steered.factors_ / plain.factors_
    np.testing.assert_allclose(ratios / ratios[0], [1, 3, 1, 0.5])


def test_a_column_of_weight_0_is_neither_selected_nor_needed():
    table = mixed()[0]
    model = fit(table, 3, column_weights={"spend": 0, "plan": 0})
    assert not model.factors_[:2].any() and list(table.columns[model.get_support()]) == ["region", "visits"]
    assert (model.predict(table.drop(columns=["spend", "plan"])) == model.labels_).all()


@pytest.mark.parametrize(
    ("steering", "message"),
    [
        ({"column_weights": {"incom": 2}}, "income"),
        ({"column_weights": {"income": -1}}, "column_weights"),
        ({"column_weights": {"income": np.nan}}, "column_weights"),
        ({"column_weights": [1, 2]}, "column_weights"),
        ({"column_weights": {"*": 0}}, "every column"),
        ({"column_groups": {"a": "loud_*", "b": ["loud_1", "income"]}}, "'loud_1' in two groups"),
        ({"column_groups": ["income"]}, "column_groups"),
    ],
    ids=str,
)
def test_bad_steering_is_refused(steering, message):
    with pytest.raises(InputError, match=message):
        fit(**steering)


def test_steering_a_column_that_is_left_out_says_why():
    with pytest.raises(InputError, match=r"'joined' does not shape the clusters \(dates\)"):
        fit(TABLE.assign(joined=pd.date_range("2020", periods=800)), column_weights={"joined": 2})


def test_a_group_may_name_a_column_twice():
    assert ari(QUIET, fit(column_groups={"loud": ["loud_*", "loud_1"]}).labels_) > 0.95


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        ("--column-weight income=10 --column-weight 'loud_*=0.5'", '[column_weights]\nincome = 10\n"loud_*" = 0.5'),
        (
            "--column-group loud=loud_0,loud_1 --column-group 'loud=loud_[23]'",
            '[column_groups]\nloud = ["loud_0,loud_1", "loud_[23]"]',
        ),
    ],
    ids=["weights", "groups"],
)
def test_flags_a_config_file_and_the_record_of_a_run_steer_alike(cli, flags, config):
    TABLE.to_csv("t.csv", index=False)
    Path("own.toml").write_text(config)
    cli(f"fit t.csv -k 2 --seed 0 {flags} -o flags")
    assert ari(QUIET, WKMeans.load("flags").predict(TABLE)) > 0.95
    cli("fit t.csv -k 2 --seed 0 --config own.toml -o config")
    cli("fit --config flags/run.toml -o again")
    assert len({Path(run, "model.json").read_text() for run in ("flags", "config", "again")}) == 1
