"""The authors' trial data, fetched from their own repositories at pinned commits."""

from pathlib import Path
from typing import NamedTuple

from blicket.cache import cache_folder
from blicket.errors import InputError

_PATIENCE = 15  # seconds without a byte


class Deposit(NamedTuple):
    address: str
    checksums: dict[str, str]  # SHA-256, by file name


# ruff: noqa: E501
DEPOSITS = {
    "information-integration": Deposit(
        "https://raw.githubusercontent.com/manuelbohn/spin/cd54217c92870f0607622d1e59ed402509e96b4a/data/",
        {
            "combination.csv": "d27f9c78a155ecc9583e5af003b4807c00771b76204d0ba12301ab82343a91fa",
            "me.csv": "f8e4cda810542be3ec81097317ea8b1437328e4aabe57c2d104ea4653fbae6e7",
            "novelty.csv": "1dd83c3b70b440fc930a94ca93630756e64212a9d9f89ef2410527d813e2c510",
        },
    ),
    "cue-integration": Deposit(
        "https://raw.githubusercontent.com/manuelbohn/mcc/78521af4ed4bbf6038dc483573c11ecad46b5545/stats/data/",
        {
            "adult_ex1.csv": "870b9338d5b21efef35dedb0143f23c342a0ffbee56dc9ec8d4c3729db781ea1",
            "adult_ex2_novelty.csv": "e77ee2c7a2c1e950a20cf951454651345d40382487f3e999a72f3834a7ebdb55",
            "adult_ex2_preference.csv": "2a1d286bd1881855d2adefe3ee3dba1391f12f8b6cdd11e8876327aeb1af1d2f",
            "adult_ex3.csv": "0884bc0c035a8634f634e0efba07e9573bb70ce160206751faa27deaca350a82",
            "adult_ex4.csv": "254a1c8b0455ad4a28f4c8fca9664fdc5d41dd3a1b7e4fcd59aee8d85da5b291",
            "adult_ex4_prior.csv": "47a0da4c72a6b389667d345144e675b697bd8f611d7dc0bcd775d5350676b6e8",
            "child_ex1.csv": "343003e43afd18a31b2d4e8ff8012f7e045c182ece485c11666529b0a7ff3d36",
            "child_ex2.csv": "2d9b80d26a980731caacf664ac8d7af6ab0f1bc2bfe832a66b49898f30def62f",
            "child_ex3.csv": "543c269e94a56477ef578e39b83d3642ac115b095121a2faa93789c2c6087778",
        },
    ),
}


def fetch(paper: str) -> Path:
    """The folder with a paper's data. Files missing from the cache, or damaged, are downloaded."""
    import pooch
    import requests

    address, checksums = DEPOSITS[paper]
    folder = cache_folder() / "data" / paper
    store = pooch.create(folder, address, registry=checksums)
    for name in checksums:
        try:
            store.fetch(name, downloader=pooch.HTTPDownloader(timeout=_PATIENCE))
        except requests.HTTPError as error:
            cause = f"the server refused it ({error})"
        except requests.RequestException:
            cause = "the connection failed or broke off"
        except ValueError:
            cause = "what arrived has the wrong checksum, so it was discarded"
        except OSError as error:
            cause = f"the cache cannot be written ({error}); BLICKET_CACHE can name another folder"
        else:
            continue
        addresses = "".join(f"\n  {address}{each}" for each in checksums)
        raise InputError(
            f"Could not download {name}: {cause}. Try again, or save these files in one folder "
            f"and name it with --data:{addresses}"
        )
    return folder
