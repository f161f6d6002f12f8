"""A fit as one netCDF file, which holds no code and no pickle.

    /posterior               the favoured model, as ArviZ expects it
    /models/MODEL/ANALYSIS   draws (chain, draw, parameter) and summary (parameter, statistic)
    /blicket                 `record`, in JSON, and the tables that it refers to, in Parquet

Format 2 adds a checksum and each model's codings. Whatever changes here must still read format 1.
"""

import hashlib
import io
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import h5netcdf
import h5py
import numpy as np
import pandas as pd

from blicket.data.trials import Trials
from blicket.errors import InputError
from blicket.fitting.model_fit import Evidence, ModelFit, Result, StudyFit
from blicket.inference.effort import Effort
from blicket.inference.summary import CHAINS
from blicket.inference.target import HMC
from blicket.model.binding import BoundStudy, observe
from blicket.model.bound_model import BoundModel
from blicket.results import stored_models, stored_study
from blicket.settings import user_path
from blicket.study.declaration import Declaration

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 2
FILE = "fit.nc"
_DRAWS = ("chain", "draw")

_Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]
Kept = dict[tuple[str, ...], pd.DataFrame]  # Tables by what was asked for.


class _Group(NamedTuple):
    """Each variable has the names of its axes, and values. One named as its axis labels it."""

    variables: _Variables
    attributes: dict[str, Any] = {}


def inference_data(model: BoundModel, draws: pd.DataFrame) -> "xr.DataTree":
    import xarray as xr

    variables, about = _posterior(model, draws)
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, attrs=about)})


def _posterior(model: BoundModel, draws: pd.DataFrame) -> _Group:
    """A variable for each coefficient, and one over the levels for each group effect."""

    def chains(names: Any) -> np.ndarray:
        values = draws[names].to_numpy(float)
        return values.reshape(CHAINS, -1, *values.shape[1:])

    scalars = [name for name, own in model.coefficients.items() if own.role != "effect"]
    variables: _Variables = {_legal(name): (_DRAWS, chains(name)) for name in scalars}
    variables |= _labels(chain=range(CHAINS), draw=range(len(draws) // CHAINS))
    for effects in model.effects:
        for names in np.reshape(effects.deviations, (len(effects.sds), -1)):
            first = model.coefficients[names[0]]
            axis = _legal(f"{first.parameter}:{first.group}")
            variables |= _labels(**{axis: effects.levels})
            variables[_legal(first.series)] = (*_DRAWS, axis), chains(names)
    return _Group(variables, {"inference_library": "blicket", "model": model.rival.name})


def _labels(**axes: Iterable[Any]) -> _Variables:
    return {name: ((name,), np.array(list(labels))) for name, labels in axes.items()}


def as_netcdf(fit: StudyFit, kept: Kept) -> bytes:
    tables: dict[str, Any] = {}

    def stored(frame: pd.DataFrame) -> str:
        name = f"table_{len(tables)}"
        tables[name] = (f"{name}_bytes",), np.frombuffer(frame.to_parquet(), np.uint8)
        return name

    record = {
        "study": stored_study.as_json(fit.bound.study),
        "fixed": fit.bound.fixed,
        "seed": fit.seed,
        "calibration": fit.calibration,
        "effort": fit.effort.model_dump(),
        "versions": fit.versions,
        "trials": {
            task: vars(observed.trials) | {"frame": stored(observed.trials.frame)}
            for task, observed in fit.bound.observations.items()
        },
        "models": {n: _model_record(fit.bound.models[n], own) for n, own in fit.models.items()},
        "kept": [(key, stored(frame)) for key, frame in kept.items()],
    }
    text = json.dumps(record, default=np.generic.item)
    best = fit.bound.models[fit.best], fit.models[fit.best].results["explanation"].draws
    groups = {"/posterior": _posterior(*best)}
    groups["/blicket"] = _Group({"record": ((), np.array(text, dtype=object)), **tables})
    for name, model in fit.models.items():
        for analysis, result in model.results.items():
            groups[f"/models/{name}/{analysis}"] = _result_group(result)
    return _written(
        {"/": _Group({}, {"blicket_format": FORMAT, "sha256": _checksum(groups)})} | groups
    )


def _written(groups: Mapping[str, _Group]) -> bytes:
    """Without xarray, which is slow to import, and imports Dask too if that is installed."""
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        for path, (variables, attributes) in groups.items():
            group = file if path == "/" else file.create_group(path)
            group.attrs.update(attributes)
            group.dimensions = {
                axis: size
                for axes, values in variables.values()
                for axis, size in zip(axes, values.shape, strict=True)
            }
            for name, (axes, values) in variables.items():
                if values.dtype.kind in "OU":
                    values = values.astype(h5py.string_dtype())
                group.create_variable(name, axes, values.dtype, values)
    return content.getvalue()


def read(
    path: str | Path, declare: Callable[..., Declaration], original: Declaration | None
) -> tuple[StudyFit, Kept]:
    """`declare` makes the study from its settings, with any functions of `original`."""
    import xarray as xr

    path = user_path(path)
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"There is no saved fit at {path}. `blicket fit` writes one as {FILE}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            version = tree.attrs["blicket_format"]
            if version > FORMAT:
                raise InputError("it was saved by a newer Blicket. Upgrade to open it.")
            groups = {node.path: _as_group(node) for node in tree.load().subtree}
            if version != 1 and _checksum(groups) != tree.attrs["sha256"]:
                raise ValueError("the checksum differs")
            return _restore(tree, version, declare, original)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a fit that Blicket saved.") from error


def _restore(
    tree: Any, version: int, declare: Callable[..., Declaration], original: Declaration | None
) -> tuple[StudyFit, Kept]:
    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(tree["blicket"][name].values.tobytes()))

    record = json.loads(tree["blicket"]["record"].values.item())
    study = declare(**stored_study.from_json(record["study"], original))
    trials = {
        t: Trials(**own | {"frame": table(own["frame"])}) for t, own in record["trials"].items()
    }
    rivals = {name: study.rivals[name] for name in record["models"]}
    bound = BoundStudy(study, observe(study, trials, rivals), {}, record["fixed"])
    fits = {}
    for name, own in record["models"].items():
        if version == 1:
            learnt = BoundModel.of(rivals[name], bound.observations, bound.fixed)
            model = stored_models.from_format_1(own, learnt)
        else:
            model = stored_models.from_record(own["predictors"], rivals[name], bound.observations)
        bound.models[name] = model
        fits[name] = _model_fit(own, tree["models"][name])
    kept = {tuple(key): table(name) for key, name in record["kept"]}
    settings = record["seed"], record["calibration"], Effort(**record["effort"])
    return StudyFit(bound, fits, *settings, versions=record["versions"]), kept


def _model_record(model: BoundModel, fit: ModelFit) -> dict[str, Any]:
    return {
        "predictors": stored_models.as_record(model),
        "joint": fit.joint.terms,
        "calibration": fit.calibration.terms,
        "methods": fit.methods,
        "problems": fit.problems,
        "notes": fit.notes,
        "modes": fit.modes,
    }


def _model_fit(record: Mapping[str, Any], node: Any) -> ModelFit:
    results = {analysis: _as_result(child) for analysis, child in node.children.items()}
    joint, calibration = (
        Evidence({key: (value, se) for key, (value, se) in record[part].items()})
        for part in ("joint", "calibration")
    )
    methods = [HMC if method == "NUTS" else method for method in record["methods"]]
    remarks = record["problems"], record["notes"], record.get("modes", 1)
    return ModelFit(results, joint, calibration, methods, *remarks)


def _result_group(result: Result) -> _Group:
    draws = result.draws.to_numpy(float).reshape(CHAINS, len(result.draws) // CHAINS, -1)
    variables = {
        "draws": ((*_DRAWS, "parameter"), draws),
        "summary": (("parameter", "statistic"), result.summary.to_numpy(float)),
    }
    names = np.array(result.draws.columns, str)
    labels = {"parameter": (("parameter",), names), **_labels(statistic=result.summary)}
    return _Group(variables | labels)


def _as_group(node: Any) -> _Group:
    return _Group({name: (own.dims, own.values) for name, own in node.variables.items()})


def _as_result(node: Any) -> Result:
    names, draws = node["parameter"].values.tolist(), node["draws"].values
    return Result(
        pd.DataFrame(draws.reshape(len(draws) * draws.shape[1], len(names)), columns=names),
        pd.DataFrame(node["summary"].values, names, node["statistic"].values.tolist()),
    )


def _checksum(groups: Mapping[str, _Group]) -> str:
    """Of every variable's name and values. HDF5 itself reads damaged numbers without a word."""
    digest = hashlib.sha256()
    for path in sorted(groups):
        for name, (_, values) in sorted(groups[path].variables.items()):
            digest.update(f"{path}/{name}".encode())
            if values.dtype.kind in "OUT":
                digest.update(json.dumps(values.tolist()).encode())
            else:
                digest.update(np.ascontiguousarray(values).ravel().view(np.uint8).data)
    return digest.hexdigest()


def _legal(name: str) -> str:
    """In netCDF a slash separates groups."""
    return name.replace("/", "∕")
