import os
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.system.harness")

from tests.system.harness import BUILD, LONG_PATIENCE, PATIENCE, PLAIN_BUILD, Machine  # noqa: E402


@pytest.fixture(scope="session")
def installed():
    """A copy of the build that any user can run. A sanitized one has only opstat's own programs."""
    with tempfile.TemporaryDirectory(prefix="opstat-test-") as name:
        os.chmod(name, 0o755)
        for folder in ("bin", "lib", "test-bin"):
            shutil.copytree(PLAIN_BUILD / folder, Path(name, folder))
        for program in BUILD.glob("bin/opstat*"):
            shutil.copy(program, Path(name, "bin"))
        if (BUILD / "lib/opstat/bundled").exists():  # the wheel's build
            shutil.copytree(BUILD / "lib", Path(name, "lib"), dirs_exist_ok=True)
        yield Path(name)


@contextmanager
def watchdog(seconds):
    """Fails the test wherever it waits, as on a pipe, once it has not been renewed for so long."""

    def expire(*_):
        pytest.fail(f"the test has started no program for {seconds} s, and seems to hang")

    before = signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    try:
        yield lambda: signal.alarm(seconds)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


@pytest.fixture
def machine(installed, request):
    patience = LONG_PATIENCE if request.node.get_closest_marker("patient") else PATIENCE
    with tempfile.TemporaryDirectory(prefix="opstat-test-") as name:
        # A little longer, so that a wait with a timeout of its own says what it waited for.
        with watchdog(patience + 5) as renew:
            machine = Machine(installed, Path(name), patience, renew)
            yield machine
        machine.close()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI, only a test that needs a physical PMU may skip."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and "physical PMU" not in str(report.longrepr):
        report.outcome = "failed"
