"""Blicket works when installed as a user would, in a new environment outside the checkout.

BLICKET_PYTHONS lists the interpreters to try, separated as in PATH. The git URL installs the last
commit, and the wheel the files as they are.
"""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
import urllib.request
from importlib.metadata import packages_distributions
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PYTHONS = os.environ.get("BLICKET_PYTHONS", sys.executable).split(os.pathsep)


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_every_imported_distribution_is_declared():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = set(map(plain, project["dependencies"] + extras["cluster"] + extras["experiment"]))
    declared |= {"distributed", "pydantic-core"}  # Parts of dask[distributed] and of pydantic.
    imported = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    outside = imported - sys.stdlib_module_names - {"blicket"}
    assert "jax" in outside
    assert [name for name in outside if declared.isdisjoint(map(plain, providers[name]))] == []


@pytest.mark.verify
@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_installation_runs_the_demo_and_serves_an_experiment(
    source, python, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLICKET_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    call(python, "-m", "venv", "venv")
    programs = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    pip, blicket = programs / "pip", programs / "blicket"
    address = f"git+{ROOT.as_uri()}".replace("///", "//localhost/")  # pip 23 demands a host.
    if source == "wheel":
        call(pip, "wheel", "--no-deps", ROOT)
        address = next(tmp_path.glob("blicket-*.whl")).as_uri()

    call(pip, "install", f"blicket @ {address}")
    package = next(tmp_path.glob("venv/**/site-packages/blicket"))
    tracked = call("git", "ls-files", cwd=ROOT / "src" / "blicket").splitlines()
    assert "study/template.toml" in tracked
    assert [name for name in tracked if not (package / name).is_file()] == []
    call(blicket, "demo", "--out", "demo")
    assert pd.read_csv("demo/comparison.csv")["model"][0] == "integration"
    assert "Simulated" in Path("demo/report.html").read_text(encoding="utf-8")

    call(pip, "install", f"blicket[experiment] @ {address}")
    serve = [blicket, "experiment", "serve", "cue-combination", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            link = next(line for line in server.stdout if line.startswith("http://127.0.0.1:"))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def get(path):
                with direct.open(link.strip() + path, timeout=60) as response:
                    return response.read()

            assert b"<script" in get("")
            assert json.loads(get("api/experiment"))["name"] == "cue-combination"
            assert get("static/player.js") == (package / "experiment/static/player.js").read_bytes()
            assert b"<svg" in get("media/objects/duck.svg")
        finally:
            server.kill()
