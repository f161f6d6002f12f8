import pytest

from blicket.papers import statistics

# Between them, these tests cover statistics.csv: the first test asserts that.
FREQUENTIST = ("A.", "B.T1.", "B.T3.", "B.bf.")
BAYESIAN = {"me": ("B.me", "B.aoa."), "novelty": ("B.novelty.",), "combination": ("B.combination",)}


def test_no_row_is_left_out(reference):
    prefixes = sum(BAYESIAN.values(), FREQUENTIST)
    assert all(row["id"].startswith(prefixes) for row in reference("statistics"))


def test_every_frequentist_number_holds(authors_data, paper_a, reference, assert_holds):
    paper_b = statistics.information_integration(authors_data / "information-integration")
    rows = [row for row in reference("statistics") if row["id"].startswith(FREQUENTIST)]
    assert_holds(paper_a.statistics.values | paper_b.values, rows)


@pytest.mark.verify
@pytest.mark.parametrize("name", ["me", "novelty", "combination"])
def test_every_bayesian_number_holds(authors_data, reference, assert_holds, name):
    found = statistics.bayesian_model(name, authors_data / "information-integration")
    assert found.models[name].converged
    rows = [row for row in reference("statistics") if row["id"].startswith(BAYESIAN[name])]
    assert_holds(found.values, rows)


def test_every_model_converges_and_says_what_it_dropped(paper_a):
    models = paper_a.statistics.models
    assert len(models) == 15
    for name, fit in models.items():
        assert fit.converged, name
        assert bool(fit.dropped) == any("no value in agent" in notice for notice in fit.notices)
    assert any(fit.dropped for fit in models.values())


def test_the_poor_laplace_approximation_is_noticed(paper_a):
    models = paper_a.statistics.models
    assert [name for name, fit in models.items() if "Laplace" in " ".join(fit.notices)] == ["exp2b"]
