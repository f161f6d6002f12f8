"""A commented study file to start from."""

from importlib.resources import files
from pathlib import Path

from blicket.errors import InputError
from blicket.settings import user_path


def write_template(path: Path) -> Path:
    """Never over an existing file. A name without a suffix gets `.toml`."""
    path = user_path(path)
    if path.is_dir():
        path /= "study.toml"
    elif not path.suffix:
        path = path.with_suffix(".toml")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write((files("blicket.study") / "template.toml").read_bytes())
    except FileExistsError:
        raise InputError(f"{path} already exists and is unchanged. Choose another name.") from None
    return path
