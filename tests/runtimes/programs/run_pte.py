"""run_pte.py ROUNDS MODE PROGRAM...: runs ExecuTorch programs, and prints their outputs' digests.

In the mode `errors`, an inference fails before the rounds. In the mode `etdump`, the runtime
profiles the rounds itself, and the events of that profile are printed too.
"""

import hashlib
import json
import sys
import time
from pathlib import Path

import torch
from executorch.runtime import Runtime

rounds, mode, *paths = sys.argv[1:]
printed: dict[str, list[object]] = {"output": [], "errors": [], "seconds": []}
torch.manual_seed(0)
programs = []
for path in paths:
    options = {"enable_etdump": True} if mode == "etdump" else {}
    programs.append(Runtime.get().load_program(Path(path), **options))
    method = programs[-1].load_method("forward")
    sizes = method.metadata.input_tensor_meta(0).sizes()
    given = torch.rand(sizes) if len(sizes) == 4 else torch.randint(100, sizes)
    if mode == "errors":
        try:
            method.execute([given + 100])
        except RuntimeError as error:
            printed["errors"].append(str(error))
    for _ in range(int(rounds)):
        begin = time.perf_counter()
        (output,) = method.execute([given])
        printed["seconds"].append(time.perf_counter() - begin)
        printed["output"].append(hashlib.sha256(output.numpy().tobytes()).hexdigest())

if mode == "etdump":
    from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc

    programs[-1].write_etdump_result_to_file("etdump", "buffer")
    printed["events"] = [
        [
            (
                each.name or each.delegate_debug_id_str,
                each.instruction_id,
                each.end_time - each.start_time,
            )
            for each in (event.profile_event for event in run.events)
            if each
        ]
        for run in deserialize_from_etdump_flatcc(Path("etdump").read_bytes()).run_data
        if run.name == "Execute"
    ]
print(json.dumps(printed))
