"""`socialrec train` outside the checkout, from a wheel and from git."""

import site
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_trains(source, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("git", "clone", "--quiet", ROOT, "clone")
        run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", "clone")
        (requirement,) = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "venv", "venv")
    # The dependencies are borrowed. A folder named in a .pth file does not bring in its editable installs.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    run("venv/bin/pip", "install", "--quiet", "--no-deps", "--ignore-installed", requirement)
    assert str(packages) in run("venv/bin/python", "-c", "import socialrec_spark as s; print(s.__file__)")

    (tmp_path / "ratings.csv").write_text("user,item,rating\na,x,5\na,y,3\nb,x,4\nb,z,1\n")
    assert "Published" in run(
        "venv/bin/socialrec", "train", "--algorithm", "pmf", "--ratings", "ratings.csv", "--model", "model"
    )
