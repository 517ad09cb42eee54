"""What scripts/wheel and scripts/make-wheel-roots make. CTest does not look into this folder."""

from tests.system.harness import SOURCE

TOOLS = SOURCE / ".cache/wheel"
ROOTS = TOOLS / "tests"


def only(folder, pattern):
    (found,) = folder.glob(pattern)
    return found


def wheel():
    return only(SOURCE / "build", "opstat-*-py3-none-manylinux_2_28_x86_64.whl")


def tarball():
    return only(SOURCE / "build", "opstat-*.tar.gz")


def first_deb():
    return only(ROOTS / "first-release/build", "opstat_*.deb")
