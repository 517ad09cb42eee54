"""Python imports this at its start, because opstat puts this folder on PYTHONPATH.

It waits for a runtime's modules to be imported, and runs the sitecustomize that it hides. Every
Python that a counted program starts comes through here, so it imports as little as it can.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)


def start() -> None:
    if sys.hexversion >= 0x03070000:  # RHEL 8's own tools run on an older one
        from _opstat_adapters.imports import Watcher  # while its folder is on the path

        sys.meta_path.insert(0, Watcher())
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


start()
