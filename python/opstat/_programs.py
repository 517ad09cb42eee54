"""Where the programs are. The wheel has them; a package that pip built from source does not."""

import os
import shutil
from pathlib import Path

BUNDLED = Path(__file__).absolute().parent / "_installation" / "bin" / "opstat"


def command() -> Path:
    """The `opstat` executable: the wheel's own, or else the first on PATH.

    The adapters are in ../lib/opstat from its folder. Raises FileNotFoundError if there is none.
    """
    if BUNDLED.is_file():
        return BUNDLED
    for folder in os.get_exec_path():
        found = shutil.which("opstat", path=folder)
        # Another environment's launcher has the same name, and no adapters beside it.
        if found and (Path(found).resolve().parent.parent / "lib/opstat").is_dir():
            return Path(found).resolve()
    raise FileNotFoundError(
        "this opstat package was built from source, and has only the markers. The opstat command "
        "and opstat.profile() need the wheel, or an installation of opstat on PATH: "
        "see docs/install.md"
    )


def get_include() -> str:
    """The folder to give a C or C++ compiler, for <opstat/opstat.h>."""
    return str(command().parent.parent / "include")
