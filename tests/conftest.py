import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.system.harness")

from tests.system.harness import BUILD, PLAIN_BUILD, Machine  # noqa: E402


@pytest.fixture(scope="session")
def installed():
    """A copy of the build that any user can run. A sanitized one has only opstat's own programs."""
    with tempfile.TemporaryDirectory(prefix="opstat-test-") as name:
        os.chmod(name, 0o755)
        for folder in ("bin", "lib", "test-bin"):
            shutil.copytree(PLAIN_BUILD / folder, Path(name, folder))
        for program in BUILD.glob("bin/opstat*"):
            shutil.copy(program, Path(name, "bin"))
        yield Path(name)


@pytest.fixture
def machine(installed):
    with tempfile.TemporaryDirectory(prefix="opstat-test-") as name:
        machine = Machine(installed, Path(name))
        yield machine
        machine.close()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI, only a test that needs a physical PMU may skip."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and "physical PMU" not in str(report.longrepr):
        report.outcome = "failed"
