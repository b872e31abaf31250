import gzip
import hashlib
import tarfile
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import PurePath

import pytest
from support import CATALOG, SHARED, compute, needs_shared, plan_of, steps_of, text_config, vision_config

from cl_core.errors import UserError
from cl_core.jobs.downloads import Destination, DownloadFile
from cl_core.jobs.execute import execute
from cl_core.launch.planned import PlannedAgenda
from cl_core.store.store import Store

CONTENT = b"".join(b"%05d" % number for number in range(2000))
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def server(monkeypatch):
    """Answers each request as the next of `server.replies` says."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = self.server.replies.pop(0)
            asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
            self.server.starts.append(asked)
            rest = CONTENT[asked if reply in ("piece", "rest") else 0 :]
            self.send_response(404 if reply == "missing" else 200 if rest == CONTENT else 206 if rest else 416)
            self.send_header("Content-Length", str(len(rest)))
            self.end_headers()
            self.wfile.write({"truncated": rest[:100], "piece": rest[:1500], "wrong": rest[::-1]}.get(reply, rest))

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("cl_core.jobs.fetching.SECONDS_BETWEEN_ATTEMPTS", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as own:
        own.url, own.starts = f"http://127.0.0.1:{own.server_port}/file.bin", []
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


def test_a_download_goes_on_for_as_long_as_it_advances_and_shows_how_far_it_is(server, tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr("cl_core.jobs.heartbeat.Heartbeat.beat", lambda values: shown.append(values.get("step")))
    server.replies = ["piece"] * 7
    assert download(server.url, tmp_path).read_bytes() == CONTENT
    assert server.starts == [0, 1500, 3000, 4500, 6000, 7500, 9000]
    assert {"kB 3/10", "kB 10/10"} <= set(shown)


def test_the_next_command_goes_on_where_the_last_broke_off(server, tmp_path):
    server.replies = ["piece", "missing", "missing", "missing", "rest"]
    with pytest.raises(UserError, match="resume after the 1,500 bytes"):
        download(server.url, tmp_path)
    assert download(server.url, tmp_path).read_bytes() == CONTENT
    assert (server.starts[-1], [x.name for x in (tmp_path / "data").iterdir()]) == (1500, ["file.bin"])


@pytest.mark.parametrize(("left", "starts"), [(CONTENT, [10000]), (b"another file", [12, 0])], ids=["whole", "wrong"])
def test_what_a_killed_job_left_is_checked(server, tmp_path, left, starts):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / ".file.bin.part").write_bytes(left)
    server.replies = ["rest", "rest"]
    assert (download(server.url, tmp_path).read_bytes(), server.starts) == (CONTENT, starts)


@pytest.mark.parametrize(
    ("reply", "cause"), [("truncated", "IncompleteRead"), ("wrong", "checksum is wrong"), ("missing", "404")]
)
def test_a_failure_gives_the_url_and_the_place_and_leaves_no_file(server, tmp_path, reply, cause):
    server.replies = [reply] * (4 if reply == "truncated" else 3)
    with pytest.raises(UserError, match=cause) as caught:
        download(server.url, tmp_path)
    assert server.url in str(caught.value)
    assert f"put it at {tmp_path / 'data' / 'file.bin'}" in str(caught.value)
    assert (server.replies, (tmp_path / "data" / "file.bin").exists()) == ([], False)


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


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves the files of a folder."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("cl_core.jobs.fetching.SECONDS_BETWEEN_ATTEMPTS", 0)
    (folder := tmp_path / "served").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as own:
        own.folder, own.url = folder, f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


def mirrored(config, mirror):
    return config | {"downloads": {path: {"url": f"{mirror.url}/{path}"} for path in CATALOG.downloads}}


def prepared(plan):
    """Download and read the plan's data, and return the facts of each split."""
    steps = [x for x in plan.steps.values() if x.kind in ("download_file", "prepare_text", "prepare_images")]
    for step in steps:
        execute(step, plan.store, print)
    return [plan.store.facts(step.id) for step in steps if step.is_stored]


def image_config(folder, dataset):
    return vision_config(folder, dataset=dataset, settings={"train_per_class": 2, "eval_per_class": 1})


@needs_shared
def test_mnist_comes_through_its_shipped_entries(mirror, tmp_path):
    """Two of these files were packed again, so only what they unpack to is upstream's."""
    (mirror.folder / "mnist").symlink_to(SHARED / "data/images/mnist")
    plan = plan_of(mirrored(image_config(tmp_path, "mnist"), mirror))
    for step in steps_of(plan, "download_file"):
        execute(step, plan.store, print)
    served, fetched = (
        {x.name: x.read_bytes() for x in (folder / "mnist").iterdir()}
        for folder in (mirror.folder, tmp_path / "out/data")
    )
    assert fetched == served and len(served) == 4


@needs_shared
@pytest.mark.parametrize(("archive", "task"), [("clinc", "clinc"), ("mit_movie", "mit_movie_eng")])
def test_a_text_task_comes_through_its_shipped_entries(mirror, tmp_path, archive, task):
    with tarfile.open(SHARED / f"data/text/{archive}.tar.xz") as file:
        file.extractall(mirror.folder)
    plan = plan_of(mirrored(text_config(tmp_path, orders={"o": [task]}), mirror))
    assert sorted(x["examples"] for x in prepared(plan)) == [256, 3000]


def one_of_each_kind():
    kinds = {(x.checksum.partition(":")[0], PurePath(path).suffix): path for path, x in CATALOG.downloads.items()}
    return list(kinds.values())


@pytest.mark.parametrize("path", one_of_each_kind())
def test_every_kind_of_shipped_entry_takes_the_right_file_as_it_is_and_refuses_another(mirror, tmp_path, path):
    """The sums are those that sha256sum, md5sum and git hash-object give for `hello` and a line break."""
    sums = {
        "sha256": "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03",
        "md5": "b1946ac92492d2347c6235b4d2611184",
        "gunzip": "b1946ac92492d2347c6235b4d2611184",
        "git": "ce013625030ba8dba906f756967f9e9ca394464a",
    }
    plan = plan_of(mirrored(text_config(tmp_path), mirror))
    entry = plan.catalog.downloads[path]
    algorithm = entry.checksum.partition(":")[0]
    (served := mirror.folder / path).parent.mkdir(parents=True, exist_ok=True)
    served.write_bytes(gzip.compress(b"hello\n") if algorithm == "gunzip" else b"hello\n")
    with pytest.raises(UserError, match=f"{mirror.url}.*checksum is wrong"):
        execute(plan[plan.download(path)], plan.store, print)
    plan = plan_of(mirrored(text_config(tmp_path), mirror))
    plan.catalog.downloads[path] = entry.model_copy(update={"checksum": f"{algorithm}:{sums[algorithm]}"})
    execute(plan[plan.download(path)], plan.store, print)
    assert (tmp_path / "out/data" / path).read_bytes() == served.read_bytes()


def test_a_mirror_and_a_checksum_that_came_later_move_no_key(mirror, tmp_path):
    config = text_config(tmp_path, orders={"o": ["top_split2"]})
    assert plan_of(config).steps.keys() == plan_of(mirrored(config, mirror)).steps.keys()
    assert "download_file/top-train-tsv-a1d5b4dfd9739757" in plan_of(config).steps


@pytest.mark.parametrize(
    ("downloads", "message"),
    [
        ({"cifar-100.tar.gz": {"url": "https://x"}}, r"study\.yaml.*Did you mean 'cifar-100-python\.tar\.gz'"),
        ({"top/train.tsv": {"url": "train.tsv"}}, "must start with https://"),
        ({"top/train.tsv": {"url": "https://x", "checksum": "md5:0"}}, "unknown key 'checksum'"),
    ],
)
def test_a_mirror_names_a_shipped_file_and_only_its_address(tmp_path, downloads, message):
    with pytest.raises(UserError, match=message):
        plan_of(text_config(tmp_path) | {"downloads": downloads})
