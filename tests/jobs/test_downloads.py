import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import compute, plan_of, steps_of, text_config

from cl_core.errors import UserError
from cl_core.jobs.downloads import Destination, DownloadFile
from cl_core.jobs.execute import execute
from cl_core.launch.planned import PlannedAgenda
from cl_core.store.store import Store

CONTENT = b"0123456789" * 1000
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def server(monkeypatch):
    """Answers each request as the next of `server.replies` says."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = self.server.replies.pop(0)
            self.send_response(404 if reply == "missing" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"truncated": CONTENT[:100], "wrong": CONTENT[::-1]}.get(reply, CONTENT))

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as own:
        own.url = f"http://127.0.0.1:{own.server_port}/file.bin"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


def download(url, folder, checksum=CHECKSUM):
    target = folder / "data" / "file.bin"
    step = DownloadFile(label="file", context=Destination(target=str(target)), url=url, checksum=checksum)
    execute(step, Store(folder / "store"), print)
    return target


@pytest.mark.parametrize("checksum", [CHECKSUM, None])
def test_a_truncated_reply_is_retried(server, tmp_path, checksum):
    server.replies = ["truncated", "whole"]
    assert download(server.url, tmp_path, checksum).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("reply", "cause"), [("truncated", "IncompleteRead"), ("wrong", "checksum is wrong"), ("missing", "404")]
)
def test_a_failure_gives_the_url_and_the_place_and_leaves_no_file(server, tmp_path, reply, cause):
    server.replies = [reply] * 3
    with pytest.raises(UserError, match=cause) as caught:
        download(server.url, tmp_path)
    assert server.url in str(caught.value)
    assert f"put it at {tmp_path / 'data' / 'file.bin'}" in str(caught.value)
    assert (server.replies, list((tmp_path / "data").iterdir())) == ([], [])


def test_no_connection_gives_the_url_and_the_place(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=rf"could not download {server.url} \(ConnectionError.* put it at"):
        download(server.url, tmp_path)


def test_a_file_put_there_by_hand_is_not_downloaded_but_is_checked(tmp_path):
    config = text_config(tmp_path, orders={"o": ["clinc"]})
    [step] = steps_of(plan_of(config), "download_file")
    assert step.id in PlannedAgenda(plan_of(config)).pending
    file = tmp_path / "out/data/clinc/data/data_full.json"
    file.parent.mkdir(parents=True)
    file.write_text("{}")
    assert step.id not in PlannedAgenda(plan_of(config)).pending
    with pytest.raises(UserError, match=r"data_full\.json has the sha256 44136f.* Delete it"):
        compute(config)
