import math
import re
import shutil

import pandas as pd
import pytest

from blicket import InputError, reproduce
from blicket.papers.published import CAUSES, beside_published

PREFIXES = {"cue-integration": "A.", "information-integration": "B."}


@pytest.fixture
def listed(reference):
    def listed(paper):
        statistics = [r for r in reference("statistics") if r["id"].startswith(PREFIXES[paper])]
        return [row for row in statistics + reference(paper) if row["listed"] == "yes"]

    return listed


@pytest.mark.parametrize("paper", PREFIXES)
def test_the_published_values_are_the_listed_ones(listed, paper):
    table = beside_published(paper, {}, authors_data=True)
    assert table["id"].is_unique
    assert table["description"].str.fullmatch(r"[^_]{15,}").all()
    assert dict(table[["id", "published"]].to_numpy()) == {
        row["id"]: row["published"] for row in listed(paper)
    }


@pytest.mark.parametrize(
    ("name", "computed", "agreement"),
    [
        ("adult.alpha.mode", 2.244, "agrees"),
        ("adult.alpha.mode", 2.19, "differs"),
        ("adult.alpha.mode", math.nan, "not computed"),
        ("A.exp1.test.p", 1e-9, "agrees"),
        ("A.exp1.test.p", 0.0012, "differs"),
        ("A.cor34.p", 1e-5, "differs"),
        ("A.exp6.age_z.p", 0.921, "agrees"),
        ("A.exp6.age_z.p", 0.926, "differs"),
        ("A.S2.preference.p", 0.139, "agrees"),
    ],
)
@pytest.mark.parametrize("own", [True, False])
def test_a_cause_is_given_only_for_a_difference_on_the_authors_data(name, computed, agreement, own):
    row = beside_published("cue-integration", {name: computed}, own).set_index("id").loc[name]
    assert row["agreement"] == agreement
    assert bool(row["cause"]) == (own and agreement == "differs")


@pytest.mark.parametrize(
    ("name", "computed", "finding"),
    [
        ("A.S2.same.p", 0.06, "no clear evidence (p = 0.060)"),
        ("A.S2.same.p", 0.001, ""),
        ("A.exp1.test.p", 0.2, "no clear evidence (p = 0.200)"),
        ("B.T3.age2.bf", 0.1, "evidence against it (BF = 0.100)"),
        ("B.me.age.q2.5", -0.1, "no clear evidence (lower limit = −0.100)"),
        ("logbf.integration_vs_biased", 5.0, ""),
    ],
)
def test_a_conclusion_changes_when_a_number_crosses_its_threshold(name, computed, finding):
    table = pd.concat(beside_published(paper, {name: computed}, False) for paper in PREFIXES)
    text = table.set_index("id").at[name, "changed_conclusion"]
    assert text.partition("Blicket finds ")[2].removesuffix(".") == finding


@pytest.mark.verify
def test_paper_a_leads_with_its_one_changed_conclusion(paper_a):
    assert paper_a.verdict().startswith(
        "One conclusion changes. On whether children's guessing changes with age, the paper finds "
        "no clear evidence (ln BF = −0.174, Table S9), and Blicket finds evidence for it"
    )
    assert len(paper_a.cautions()) == sum(len(fit.cautions()) for fit in paper_a.fits.values()) > 0


@pytest.mark.verify
def test_paper_a_holds_and_explains_every_difference(
    paper_a, listed, assert_holds, assert_readable, tmp_path
):
    paper_a.save(tmp_path)
    assert_readable(tmp_path / "report.html")
    results = pd.read_csv(tmp_path / "results.csv", keep_default_na=False)
    assert results.columns[:3].tolist() == ["id", "published", "computed"]
    assert_holds(dict(results[["id", "computed"]].to_numpy()), listed("cue-integration"))
    causes = set(results.query("agreement == 'differs'")["cause"])
    assert not causes & {"", CAUSES[""]}
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "averages log weights" in report and all(name in report for name in results["id"])
    assert report.count("<figure>") == len(list(tmp_path.glob("figures/*.svg"))) > 15
    drawn = "".join(path.read_text(encoding="utf-8") for path in tmp_path.glob("figures/*.svg"))
    assert not re.findall(r">[^<>]*(?:[a-z]_[a-z]|Value)[^<>]*</text>", drawn)


@pytest.mark.verify
def test_a_replication_is_computed_from_its_own_files(authors_data, paper_a, tmp_path):
    folder = shutil.copytree(
        authors_data / "cue-integration", tmp_path / "data", copy_function=shutil.copyfile
    )
    children = pd.read_csv(folder / "child_ex1.csv").query("age_bin == 4")
    children.to_csv(folder / "child_ex1.csv", index=False, sep=";", decimal=",")
    found = reproduce("cue-integration", folder)
    ours, theirs = (each.results.set_index("id") for each in (found, paper_a))
    assert ours.at["A.S5.exp5.test.age3.t", "agreement"] == "not computed"
    change = (ours["computed"] - theirs["computed"]).abs()
    assert change["exp7.noise.integration.mode"] > 0.01
    assert change.filter(regex=r"^exp[34]").max() < 1e-9
    assert not ours["cause"].any()
    assert "child_ex1.csv" in found.verdict() and "no cause is given" in found.verdict()


def test_bad_input_is_refused_before_any_work(run, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'cue-integration'"):
        reproduce("cue-integration-3", tmp_path)
    result = run("reproduce", "information-integration", "--data", ".", cwd=tmp_path)
    assert result.returncode == 2
    assert "lacks combination.csv, me.csv, novelty.csv" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.verify
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("paper", PREFIXES)
def test_the_command_reproduces_each_paper(
    run, authors_data, listed, assert_holds, assert_readable, tmp_path, paper, seed
):
    options = "--data", authors_data / paper, "--out", tmp_path, "--seed", seed
    result = run("reproduce", paper, *options)
    assert result.returncode == 0, result.stderr
    results = pd.read_csv(tmp_path / "results.csv")
    assert_holds(dict(results[["id", "computed"]].to_numpy()), listed(paper))
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<figure>") > 10
    assert len((result.stdout + result.stderr).splitlines()) <= 25
    assert_readable(tmp_path / "report.html")
