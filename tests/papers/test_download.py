import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from blicket.errors import InputError
from blicket.papers import download

FILES = {"a.csv": b"id,correct\n1,1\n", "b.csv": b"id,correct\n2,0\n"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests.append(name)
        body, fault = FILES[name], self.server.fault if name == "b.csv" else None
        self.send_response(404 if fault == "gone" else 200)
        if fault != "truncated without a length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.upper() if fault == "altered" else body[:5] if fault else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault = [], None
        server.address = f"http://127.0.0.1:{server.server_port}/"
        checksums = {name: hashlib.sha256(body).hexdigest() for name, body in FILES.items()}
        deposit = download.Deposit(server.address, checksums)
        monkeypatch.setattr(download, "DEPOSITS", {"paper": deposit})
        monkeypatch.setenv("BLICKET_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_downloads_once_and_repairs_the_cache(server, tmp_path):
    folder = download.fetch("paper")
    assert folder.is_relative_to(tmp_path)
    assert contents(download.fetch("paper")) == FILES
    (folder / "b.csv").write_text("damaged")
    assert contents(download.fetch("paper")) == FILES
    assert server.requests == ["a.csv", "b.csv", "b.csv"]


@pytest.mark.parametrize(
    "fault, cause",
    [
        ("truncated", "broke off"),
        ("truncated without a length", "wrong checksum"),
        ("altered", "wrong checksum"),
        ("gone", "404"),
    ],
)
def test_a_bad_download_is_not_kept(server, tmp_path, fault, cause):
    server.fault = fault
    with pytest.raises(InputError, match=rf"b\.csv: .*{cause}"):
        download.fetch("paper")
    assert list(contents(tmp_path)) == ["a.csv"]
    server.fault = None
    assert contents(download.fetch("paper")) == FILES


def test_offline_gives_the_addresses_and_the_option(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="--data") as error:
        download.fetch("paper")
    assert all(server.address + name in str(error.value) for name in FILES)


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "data").write_text("in the way")
    with pytest.raises(InputError, match="BLICKET_CACHE"):
        download.fetch("paper")


@pytest.mark.parametrize("paper", download.DEPOSITS)
def test_checksums_are_those_of_the_authors_files(authors_data, paper):
    files = contents(authors_data / paper)
    checksums = {name: hashlib.sha256(body).hexdigest() for name, body in files.items()}
    assert download.DEPOSITS[paper].checksums == checksums
