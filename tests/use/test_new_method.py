import subprocess
import sys

import pytest

from cl_core import cli


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["text", "objective", "drift"])
def test_a_new_method_passes_its_own_test(tmp_path, kind):
    folder = tmp_path / "it's here" / "my_idea"
    cli.main(["new-method", str(folder), "--kind", kind])
    done = subprocess.run([sys.executable, "-m", "pytest", folder], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


@pytest.mark.parametrize("name", ["pdr", "json", "my-idea", "class"])
def test_a_name_that_cannot_work_is_refused(tmp_path, name):
    with pytest.raises(SystemExit, match=name):
        cli.main(["new-method", str(tmp_path / name), "--kind", "drift"])
    assert not list(tmp_path.iterdir())
