"""What users of numpy and pandas hold is read as the plain values would be."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from regretd import BadEvent, BadSettings, Learner

NAN = np.nan
FRAME = pd.DataFrame({"a": [1.0, 0, 4], "b": [0.0, 3, 1], "c": [2.0, 1, 0]}, index=[*"xyz"])
Y = pd.Series([1.0, 2, 3], FRAME.index)
COVARIANCE = FRAME.cov()


def masked(cells):
    return np.ma.array(np.nan_to_num(cells, nan=9), mask=np.isnan(cells))


def state(play):
    learner = Learner()
    play(learner)
    return learner.export()


@pytest.mark.filterwarnings("ignore:.*masked element")
@pytest.mark.parametrize("method", [Learner.losses, lambda learner, row: learner.forecasts(row, True)])
@pytest.mark.parametrize(
    "row",
    [
        *([1, gap, 0] for gap in (NAN, pd.NA, np.float32("nan"), np.ma.masked)),
        (True, None, np.False_),
        masked([1, NAN, 0]),
        masked([1, NAN, 0]).astype(bool),
        np.array([1, None, False]),
        *(pd.Series([1, None, 0], dtype=dtype) for dtype in (float, "Float64", "Int64", "boolean", object)),
    ],
    ids=repr,
)
def test_a_row_with_a_gap(method, row):
    assert state(lambda learner: method(learner, row)) == state(lambda learner: method(learner, [1.0, None, 0.0]))
    expected = state(lambda learner: method(learner, {"7": 1.0, "b": None, "9": 0.0}))
    for named in (dict(zip([7, "b", np.int8(9)], row, strict=True)), pd.Series([*row], [7, "b", 9], object)):
        assert state(lambda learner, named=named: method(learner, named)) == expected


GAPS = np.array([[1, NAN], [0, 1], [NAN, 0]])


@pytest.mark.parametrize("method", [Learner.play_losses, Learner.play_routing])
@pytest.mark.parametrize(
    "table",
    [
        masked(GAPS),
        masked(GAPS).astype(int),
        [*masked(GAPS)],
        [[True, None], [False, 1], [pd.NA, 0]],
        *(pd.DataFrame(GAPS).astype(dtype) for dtype in (float, "Float64", "Int64", "boolean", object)),
        pd.DataFrame(GAPS).astype({0: "boolean"}),
    ],
)
def test_a_table_with_gaps(method, table):
    assert state(lambda learner: method(learner, table)) == state(lambda learner: method(learner, GAPS))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(GAPS, columns=[1, 0]),
        {1: masked(GAPS[:, 0]), 0: masked(GAPS[:, 1])},
        {1: pd.Series(GAPS[:, 0]), "0": pd.Series(GAPS[:, 1])[::-1]},
        [{1: 1}, pd.Series({0: 1, 1: 0})[::-1], pd.Series({"0": 0, "1": None})],
    ],
)
def test_a_named_table(table):
    expected = state(lambda learner: learner.play_losses({"1": GAPS[:, 0], "0": GAPS[:, 1]}))
    assert state(lambda learner: learner.play_losses(table)) == expected


@pytest.mark.filterwarnings("ignore:.*masked element")
@pytest.mark.parametrize("gap", [NAN, pd.NA, np.ma.masked, np.float32("nan")], ids=repr)
def test_a_missing_outcome_only_asks_for_the_blend_and_a_missing_loss_is_refused(gap):
    learner = Learner()
    assert learner.forecasts([1, 3], gap, id="r").round == 1
    for feedback in (learner.outcome, learner.loss):
        with pytest.raises(BadEvent, match=f"^{feedback.__name__} is"):
            feedback(gap, id="r")


@pytest.mark.parametrize(
    "outcomes",
    [
        masked([1, NAN, 3]),
        [1, None, 3],
        pd.Series([3, 1, None], [*"zxy"], "Int64"),
        pd.Series([3, 8, 1, NAN], [*"zwxy"]),
    ],
)
def test_outcomes_are_paired_by_label(outcomes):
    expected = state(lambda learner: learner.play_forecasts(FRAME, [1, NAN, 3]))
    assert state(lambda learner: learner.play_forecasts(FRAME, outcomes)) == expected


def test_outcomes_go_by_position_if_the_indexes_are_the_same_or_one_is_lacking():
    expected, repeating = Learner().play_forecasts(FRAME, Y).regret, [0, 0, 1]
    for table in (FRAME.set_axis(repeating), FRAME.to_numpy()):
        assert (Learner().play_forecasts(table, Y.set_axis(repeating)).regret == expected).all()


@pytest.mark.parametrize(
    "column",
    [
        masked([1, NAN, 0]),
        [True, pd.NA, np.False_],
        pd.Series(["0", None, "1"], [*"zyx"]),
        *(pd.Series([0, None, 1], [*"zyx"], dtype) for dtype in (float, "Int64", "Float64", "boolean", "category")),
    ],
)
def test_a_context_column(column):
    expected = state(lambda learner: learner.play_routing(FRAME, context={"t": ["1", None, "0"]}))
    assert state(lambda learner: learner.play_routing(FRAME, context={"t": column})) == expected
    frame = pd.DataFrame({"t": column}, FRAME.index)[::-1]
    assert state(lambda learner: learner.play_routing(FRAME, context=frame)) == expected


def test_context_columns_are_paired_with_each_other():
    def played(other):
        return state(lambda learner: learner.play_routing(FRAME.to_numpy(), context={"t": Y, "u": other}))

    assert played(Y[::-1]) == played(Y)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_single_context(kind):
    given = kind({"a": np.int64(7), "b": NAN, "c": pd.NA, "d": True, 5: np.float32(2), "f": "x"})
    expected = state(lambda learner: learner.ask(["e"], id="r", context={"a": "7", "d": "1", "5": "2", "f": "x"}))
    assert state(lambda learner: learner.ask(["e"], id="r", context=given)) == expected


@pytest.mark.parametrize("integer", [int, np.int64])
def test_an_integer_is_the_same_as_its_text(integer):
    def played(n):
        learner = Learner(n(7), shares={n(101): {"min": 0.2}})
        assert learner.ask([n(101), n(205), n(0)], id=n(1)).choice in ("101", "205", "0")
        learner.loss(True, id=n(1))
        learner.loss(1, served={"choice": n(205), "probability": 0.5, "offered": (n(205), n(0))})
        learner.failure(served={"choice": n(0), "probability": 0.5})
        learner.configure(shares={n(205): {"max": 0.5}}, top=integer(2))
        learner.retire(n(0))
        learner.ask([n(205), n(101)], id=n(2))
        return learner.export()

    assert played(integer) == played(str)
    assert Learner().losses({1: 1, 2: 0}, served={integer(1): 1, 2: NAN}).total_loss == 1


def test_integers_are_positions_for_a_list_learner():
    learner = Learner()
    with pytest.raises(BadEvent, match="no learner"):
        learner.ask([0, 2], experts=3)
    learner.ask(experts=np.int64(3))
    assert learner.ask([np.int64(0), 2]).distribution.tolist() == [0.5, 0, 0.5]
    assert learner.loss(1, served={"choice": np.int64(1), "probability": 1, "offered": np.array([1])}).round == 2


@pytest.mark.parametrize("key", ["", None, True, 1.5])
def test_a_bad_key_is_refused(key):
    with pytest.raises(BadSettings, match="the key is"):
        Learner(key)


def test_vectors_and_matrices_are_matched_by_name():
    named, plain, order = Learner(), Learner(), [*"cab"]
    with pytest.raises(BadEvent, match="inf"):
        named.play_vectors({"p": [np.inf], "q": [1]})
    with pytest.raises(BadEvent, match="inf"):
        named.vector({"p": np.inf})
    named.vector(FRAME.loc["x"])
    named = pickle.loads(pickle.dumps(named))
    named.play_vectors(FRAME[order])
    named.play_vectors([FRAME.loc["y", order], FRAME.loc["z"].to_dict()])
    named.vector(FRAME.loc["x", order].to_dict())
    named.play_vectors(pd.DataFrame(FRAME.to_numpy()))
    plain.play_vectors(FRAME.loc[[*"xxyzyzxxyz"]].to_numpy())
    rho = COVARIANCE / np.trace(COVARIANCE)
    named.matrix(COVARIANCE.loc[[*"bca"], order], served=rho.loc[order, order])
    named.play_matrices([COVARIANCE.loc[order, order].reset_index(drop=True), COVARIANCE])
    plain.matrix(COVARIANCE.to_numpy(), served=rho.to_numpy())
    plain.play_matrices([COVARIANCE.to_numpy()] * 2)
    for other, says in [(FRAME.rename(columns={"b": "d"}), r"has \['d'\]"), (FRAME[["a", "c"]], r"lacks \['b'\]")]:
        with pytest.raises(BadEvent, match=says):
            named.play_vectors(other)
    assert named.export() == plain.export()


@pytest.mark.parametrize(
    ("play", "says"),
    [
        (lambda learner: learner.play_forecasts(FRAME, Y.reset_index(drop=True)), "outcomes .* lacks the label 'x'"),
        (lambda learner: learner.play_forecasts(FRAME, Y[[*"xzz"]]), "outcomes repeats the label 'z'"),
        (lambda learner: learner.play_forecasts(FRAME.loc[[*"xzz"]], Y), "the table repeats the label 'z'"),
        (lambda learner: learner.play_forecasts(FRAME, pd.concat({1: Y})), "lacks the label 'x'"),
        (lambda learner: learner.play_routing(FRAME, context={"t": Y[:2]}), r"context\['t'\] .* lacks the label 'z'"),
        (lambda learner: learner.play_losses({"a": Y, "b": Y[1:]}), "lacks the label 'x'"),
        (lambda learner: learner.play_losses({"a": Y[1:], "b": Y}), "has the label 'x'"),
        (lambda learner: learner.play_losses({"a": [1], "b": [1, 2]}), "ragged"),
        (lambda learner: learner.play_losses([{"a": 1}, [1]]), "only some lines"),
        (lambda learner: learner.play_losses(FRAME[[*"aba"]]), "label 'a' more than once"),
        (lambda learner: learner.play_vectors(FRAME[[*"aba"]]), "label 'a' more than once"),
        (lambda learner: learner.losses(Y[[*"xx"]]), "label 'x' more than once"),
        (lambda learner: learner.losses({1: 0, "1": 0}), "label '1' more than once"),
        (lambda learner: learner.losses(["1", NAN]), "valid number"),
        (lambda learner: learner.losses(Y.astype(str)), "valid number"),
        (lambda learner: learner.losses(pd.DataFrame(GAPS)), "valid number"),
        (lambda learner: learner.play_losses(FRAME.astype({"b": str})), r"losses\['b'\] holds '0.0'"),
        (lambda learner: learner.play_losses([[None, "1"]]), "holds '1'"),
        (lambda learner: learner.play_losses([[None, 10**400]]), "too large"),
        (lambda learner: learner.play_losses([[None, 1j]]), "complex"),
        (lambda learner: learner.play_losses(FRAME.assign(d=pd.Timestamp(0))), "datetime"),
        (lambda learner: learner.play_losses(pd.DataFrame()), "shape"),
        (lambda learner: learner.play_losses({}), "give numbers"),
        (lambda learner: learner.play_vectors(pd.Series([[1, 2], [3, 4]])), "give numbers"),
        (lambda learner: learner.ask([True, False]), "ask"),
        (lambda learner: learner.vector(masked([1, NAN])), "NaN"),
        (lambda learner: learner.play_vectors(masked(GAPS)), "index 0.*NaN"),
        (lambda learner: learner.matrix(masked(GAPS[:2])), "NaN"),
        (lambda learner: learner.play_matrices([[*masked(GAPS[:2])]]), "NaN"),
    ],
)
def test_what_is_unclear_is_refused(play, says):
    learner = Learner()
    with pytest.raises(BadEvent, match=says):
        play(learner)
    assert learner.export() == ""


def test_pandas_is_not_imported():
    code = "import sys, regretd; regretd.Learner().play_losses([[1, None]]); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
