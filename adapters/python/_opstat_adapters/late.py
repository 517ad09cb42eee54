"""Puts the adapters into an interpreter that is running, and takes them out: opstat.profile()."""

from __future__ import annotations

import ctypes
import os
import sys

from . import imports, native, patches

# Their adapters must be there from the start of the program.
NEED_A_RESTART = {
    "ai_edge_litert": "LiteRT",
    "ctranslate2": "CTranslate2",
    "executorch": "ExecuTorch",
    "iree.runtime": "IREE",
    "openvino": "OpenVINO",
    "pyarmnn": "Arm NN",
    "tflite_runtime": "TFLite",
}

patches.are_temporary = patches.are_out = True
native.library.opstat_hook_late(0)
# So that it hears of the libraries that are loaded from now on.
ctypes.CDLL(native.PATH, ctypes.RTLD_GLOBAL)
watcher = imports.Watcher()
os.register_at_fork(before=native.library.opstat_python_before_fork)


def start() -> None:
    patches.are_out = False
    native.library.opstat_hook_late(1)
    sys.meta_path.insert(0, watcher)
    for name, how in watcher.watched.items():
        if module := sys.modules.get(name):
            imports.adapt(module, *how)


def note_unmarked_runtimes() -> None:
    for name, title in NEED_A_RESTART.items():
        if name in sys.modules:
            native.note(
                f"opstat.profile() does not mark {title}, which this program has imported. For its "
                "layers, start Python as `opstat run -- python ...`."
            )


def stop(is_forked_child: bool = False) -> None:
    patches.are_out = True
    if is_forked_child:
        native.library.opstat_unhook_child()
    else:
        native.library.opstat_hook_late(0)
    if watcher in sys.meta_path:
        sys.meta_path.remove(watcher)
    patches.take_out()
    names = sys.modules.get(f"{__package__}.module_names")
    if names and not is_forked_child:  # whose lock may still be another thread's
        names.forget_all()
