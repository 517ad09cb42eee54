import subprocess

import pytest

from tests.system.harness import BUILD


@pytest.fixture(scope="session")
def deb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    subprocess.run(["cpack", "-B", folder], cwd=BUILD, check=True, umask=0o022)
    return next(folder.glob("opstat_*.deb"))
