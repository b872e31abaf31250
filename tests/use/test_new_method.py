import re
import subprocess
import sys

import pytest

from cl_core import cli


@pytest.mark.slow
def test_a_new_method_of_each_kind_passes_its_own_test(tmp_path):
    folders = {kind: tmp_path / "it's here" / f"my_{kind}" for kind in ("text", "objective", "drift")}
    for kind, folder in folders.items():
        cli.main(["new-method", str(folder), "--kind", kind])
    command = [sys.executable, "-m", "pytest", "-rp", *folders.values()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    assert set(re.findall(r"PASSED it's here/my_(\w+)/", done.stdout)) == set(folders)


@pytest.mark.parametrize("name", ["pdr", "json", "my-idea", "class"])
def test_a_name_that_cannot_work_is_refused(tmp_path, name):
    with pytest.raises(SystemExit, match=name):
        cli.main(["new-method", str(tmp_path / name), "--kind", "drift"])
    assert not list(tmp_path.iterdir())
