import os
import subprocess

import pytest

from support import ROOT

RELEASE = "de3aec7"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The variables under which Python imports 0.1.0."""
    package = tmp_path_factory.mktemp("released") / "colonycount"
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE}")
    package.mkdir()
    subprocess.run(["tar", "-x", "-C", package], input=archive.stdout, check=True)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(package.parent), os.environ.get("PYTHONPATH", "")])}
