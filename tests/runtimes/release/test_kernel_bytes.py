"""The kernels that ONNX Runtime's library has for newer CPUs, against objdump's listing."""

import collections
import re

import pytest

from tests.instructions.listing import instructions_in, kernels_at, objdump
from tests.runtimes.stock import ROOT

pytestmark = pytest.mark.release

KERNELS = {
    "vfmadd231ps .*%zmm": "avx512 f32",
    "vfmadd231pd .*%zmm": "avx512 f64",
    "vpmaddubsw .*%zmm": "avx512 int8",
    "vpdpbusds .*%zmm": "avx512-vnni int8",
    "vpdpbusds .*%ymm": "avx-vnni int8",
    "tdpb[su]": "amx int8",
}


def test_each_multiplication_is_in_a_kernel_of_its_kind():
    (library,) = ROOT.glob("wheels/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*")
    (text,) = re.findall(r" \.text +\w+ +(\w+) +\w+ +(\w+)", objdump("x86", "-h", library))
    shift = int(text[1], 16) - int(text[0], 16)
    listing = objdump("x86", "-d", "-j.text", library)
    lines = re.findall(r"^.*\t(?:\{vex\} )?(?:vfmadd231p|vpmaddubsw|vpdpb|tdpb).*\n", listing, re.M)
    instructions = instructions_in("".join(lines))
    for pattern, kernel in KERNELS.items():
        offsets = [at + shift for at, *words in instructions if re.match(pattern, " ".join(words))]
        found = collections.Counter(kernels_at("x86", library, offsets))
        print(pattern, dict(found))
        assert found[kernel] >= 0.95 * len(offsets) > 0
