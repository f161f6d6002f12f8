import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket.designs import DESIGNS, Schedule, trial_table
from blicket.errors import InputError


@pytest.mark.parametrize("name", DESIGNS)
def test_columns_and_labels_are_the_published_ones(name, authors_data):
    design = DESIGNS[name]
    (path,) = authors_data.glob(f"*/{design.file}")
    theirs, ours = pd.read_csv(path), trial_table(name, 20)
    assert set(design.columns) == set(theirs)
    assert [design.columns[c] for c in set(theirs) - set(ours) - {"pick"}] == ["correct"]
    for column in {"item", "alignment", "speaker", "condition", "prior_manipulation"} & set(ours):
        assert set(ours[column]) == set(theirs[column])


def test_ages_have_a_fixed_origin():
    older = trial_table("cue-combination", 30, ages=(4, 5))
    assert older.age_num.between(4, 5, inclusive="left").all()
    assert (older.age_month == older.age_num - 2).all()
    assert (older.age == older.age_num - 2).all()
    assert set(older.subage) == {4}
    assert set(trial_table("child-combination", 30, ages=(4, 5)).minage) == {3.0}


def test_the_seed_decides_and_a_larger_sample_extends_a_smaller():
    small, large = (trial_table("mutual-exclusivity", n, seed=3) for n in (5, 9))
    pd.testing.assert_frame_equal(small, large.head(60))
    assert not small.equals(trial_table("mutual-exclusivity", 5, seed=4))


@given(trials=st.integers(1, 40), items=st.integers(1, 9), seed=st.integers(0))
def test_a_bare_design_is_as_even_as_its_length_allows(trials, items, seed):
    schedule = Schedule(
        trials=trials,
        crossed={"cue": ["a", "b"], "load": [1, 2]},
        balanced={"item": [f"i{i}" for i in range(items)]},
        between={"group": ["x", "y"]},
    )
    table = trial_table(schedule, 2, seed=seed)
    assert list(table) == ["subid", "trial", "group", "cue", "load", "item"]
    assert table.groupby("subid").group.agg(set).tolist() == [{"x"}, {"y"}]
    for _, own in table.groupby("subid"):
        assert len(own) == trials
        assert set(own.item.value_counts()) <= {trials // items, trials // items + 1}
        assert not own.assign(block=(own.trial - 1) // 4).duplicated(["block", "cue", "load"]).any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: trial_table("cue-combinaton", 3), "Did you mean 'cue-combination'"),
        (lambda: trial_table("cue-combination", 0), "participants: give a number from 1"),
        (lambda: trial_table("cue-combination", 2, ages=(5, 2)), "youngest and then the oldest"),
        (lambda: Schedule(trials=2, crossed={"a": [1]}, balanced={"a": [1]}), "a comes twice"),
        (lambda: Schedule(trials=2, crossed={"a": []}), "crossed.a"),
        (lambda: Schedule(trials=2, blocks=[[{"a": 1}, {"b": 1}]]), "the same factors"),
        (lambda: Schedule(trials=2, crossed=dict.fromkeys("abcde", (0,) * 10)), "10,000 cells"),
        (lambda: trial_table(Schedule(trials=1, crossed={"trial": [1]}), 1), "column trial"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        make()
