"""The kernels of CPUs that the tests do not run on, as GCC compiles them."""

import random
import re
import struct
import subprocess

import pytest

from tests.instructions.listing import TOOLS, instructions_in, kernels_at, objdump


def summing(result, sum_type, factor_type, step):
    """A function whose loop takes `step` from the sum s and the factors a[i] and b[i]."""
    return result, (
        f"void NAME({sum_type}* out, const {factor_type}* a, const {factor_type}* b, long n) {{"
        f" {sum_type} s = *out; for (long i = 0; i < n; ++i) s = {step}; *out = s; }}"
    )


def fused(result, sum_type, factor_type, intrinsic):
    return summing(result, sum_type, factor_type, f"{intrinsic}(s, a[i], b[i])")


def on_tiles(result, intrinsic):
    return result, (
        "void NAME(char* a, char* b, long n) { for (long i = 0; i < n; ++i) {"
        " _tile_loadd(1, a + 1024 * i, 64); _tile_loadd(2, b + 1024 * i, 64);"
        f" {intrinsic}(0, 1, 2); }} }}"
    )


def on_sve(result, sum_type, factor_type, step):
    loads = {name: f"svld1(p, {name} + 64 * i)" for name in "ab"}
    return result, (
        f"{sum_type} NAME({sum_type} s, svbool_t p, {factor_type}* a, {factor_type}* b, long n) {{"
        f" for (long i = 0; i < n; ++i) s = {step.format(**loads)}; return s; }}"
    )


PORTABLE = [
    summing("scalar f32", "float", "float", "s + a[i] * b[i]"),
    summing("scalar f64", "double", "double", "s + a[i] * b[i]"),
    summing("scalar int8", "int", "signed char", "s + a[i] * b[i]"),
    summing("scalar int8", "int", "unsigned char", "s + ((a[i] & 15) - 8) * b[i]"),
    summing("scalar int16", "int", "short", "s + a[i] * b[i]"),
    summing("scalar int32", "int", "int", "s + a[i] * b[i]"),
    # Addresses, hashes and sums.
    summing("none", "int", "int", "s + a[b[i] * n]"),
    summing("none", "int", "int", "s + a[b[i] * b[i + n]]"),
    summing("none", "int", "int", "s + a[(int)i * (int)i]"),
    summing("none", "unsigned", "unsigned char", "(s ^ a[i]) * 16777619"),
    summing("none", "long", "long", "s + a[i] * b[i]"),
    summing("none", "float", "float", "s + a[i]"),
]
Q8_0 = (
    "_mm256_fmadd_ps(_mm256_set1_ps(((float*)b)[-i] * ((float*)a)[-i]), _mm256_cvtepi32_ps("
    "_mm256_madd_epi16(_mm256_set1_epi16(1), _mm256_maddubs_epi16(a[i], b[i]))), s)"
)
# By the compiler's options.
X86 = {
    "-mssse3": [
        *PORTABLE,
        summing("sse f32", "__m128", "__m128", "s + a[i] * b[i]"),
        summing("sse int8", "__m128i", "__m128i", "s + _mm_maddubs_epi16(a[i], b[i])"),
        summing("sse int16", "__m128i", "__m128i", "s + _mm_madd_epi16(a[i], b[i])"),
    ],
    "-mavx": [summing("avx f32", "__m256", "__m256", "s + a[i] * b[i]")],
    "-march=alderlake": [
        summing("avx2 f64", "__m256d", "__m256d", "s + a[i] * b[i]"),
        summing("avx2 f32", "__m256", "__m256", "s + a[i] * b[i] * a[i + 1] * b[i + 1]"),
        summing("avx2 int8", "__m256", "__m256i", Q8_0),
        summing("avx2 int32", "__m256i", "__m256i", "s + _mm256_mullo_epi32(a[i], b[i])"),
        fused("avx-vnni int8", "__m256i", "__m256i", "_mm256_dpbusd_avx_epi32"),
    ],
    "-march=sapphirerapids": [
        summing("avx512 f32", "__m512", "__m512", "s + a[i] * b[i]"),
        summing("avx512 f64", "__m512d", "__m512d", "s + a[i] * b[i]"),
        summing("avx512 int8", "__m512i", "__m512i", "s + _mm512_maddubs_epi16(a[i], b[i])"),
        fused("avx512-vnni int8", "__m512i", "__m512i", "_mm512_dpbusds_epi32"),
        fused("avx512-vnni int16", "__m512i", "__m512i", "_mm512_dpwssd_epi32"),
        fused("avx512-bf16 bf16", "__m512", "__m512bh", "_mm512_dpbf16_ps"),
        summing("avx512-fp16 f16", "__m512h", "__m512h", "_mm512_fmadd_ph(a[i], b[i], s)"),
        summing("avx512 f32", "__m512", "__m256i", "s * _mm512_cvtph_ps(a[i])"),
        on_tiles("amx int8", "_tile_dpbusd"),
        on_tiles("amx bf16", "_tile_dpbf16ps"),
    ],
}
ARM64 = {
    "-march=armv8.6-a+fp16+sve": [
        *PORTABLE,
        fused("neon f32", "float32x4_t", "float32x4_t", "vfmaq_f32"),
        summing("neon f32", "float32x4_t", "float32x4_t", "vfmaq_laneq_f32(s, a[i], b[i], 3)"),
        fused("neon f64", "float64x2_t", "float64x2_t", "vfmaq_f64"),
        fused("neon f16", "float16x8_t", "float16x8_t", "vfmaq_f16"),
        fused("neon bf16", "float32x4_t", "bfloat16x8_t", "vbfmmlaq_f32"),
        summing("neon int8", "int32x4_t", "int8x8_t", "vpadalq_s16(s, vmull_s8(a[i], b[i]))"),
        fused("neon int16", "int32x4_t", "int16x4_t", "vmlal_s16"),
        fused("dotprod int8", "int32x4_t", "int8x16_t", "vdotq_s32"),
        summing(
            "dotprod int8",
            "float32x4_t",
            "int8x16_t",
            "vfmaq_n_f32(s, vcvtq_f32_s32(vdotq_s32(vdupq_n_s32(0), a[i], b[i])), ((float*)a)[-i])",
        ),
        fused("i8mm int8", "int32x4_t", "int8x16_t", "vmmlaq_s32"),
        on_sve("sve f32", "svfloat32_t", "float", "svmla_x(p, s, {a}, {b})"),
        on_sve("sve f16", "svfloat16_t", "float16_t", "svmla_x(p, s, {a}, {b})"),
        on_sve("sve bf16", "svfloat32_t", "bfloat16_t", "svbfdot(s, {a}, {b})"),
        on_sve("sve int8", "svint32_t", "int8_t", "svdot(s, {a}, {b})"),
    ]
}
HEADERS = {"x86": ["immintrin.h"], "arm64": ["arm_neon.h", "arm_sve.h"]}


def compile_functions(folder, architecture, options, functions):
    """The file of their bytes, and the instructions of each."""
    source = [f"#include <{header}>" for header in HEADERS[architecture]]
    source += [text.replace("NAME", f"f{index}") for index, text in enumerate(functions)]
    tools, compiled, code = TOOLS[architecture], folder / "kernels.o", folder / "kernels"
    flags = ["-O2", "-fno-tree-vectorize", "-fno-toplevel-reorder", "-fno-ipa-icf", options]
    command = [tools + "gcc", *flags, "-xc", "-c", "-o", compiled, "-"]
    subprocess.run(command, input="\n".join(source), text=True, check=True)
    subprocess.run([tools + "objcopy", "-Obinary", "-j.text", compiled, code], check=True)
    parts = re.split(r"^\w+ <f\d+>:$", objdump(architecture, "-d", compiled), flags=re.MULTILINE)
    return code, [instructions_in(part) for part in parts[1:]]


def loops_in(instructions):
    """The addresses that each backward branch spans, the shortest first."""
    spans = [
        range(int(target[1], 16), address + 1)
        for address, _, operands in instructions
        if (target := re.search(r"(\w+) <f\d+", operands)) and int(target[1], 16) < address
    ]
    return [[at for at, *_ in instructions if at in span] for span in sorted(spans, key=len)]


@pytest.mark.parametrize(
    ("architecture", "options"),
    [*(("x86", each) for each in X86), *(("arm64", each) for each in ARM64)],
)
def test_every_instruction_of_a_loop_gives_its_kernel(tmp_path, architecture, options):
    kernels = (X86 | ARM64)[options]
    code, functions = compile_functions(tmp_path, architecture, options, [k[1] for k in kernels])
    for (expected, source), instructions in zip(kernels, functions, strict=True):
        loop = loops_in(instructions)[0]
        assert set(kernels_at(architecture, code, loop)) == {expected}, source


@pytest.mark.parametrize(
    ("architecture", "options"), [("x86", "-msse2"), ("arm64", "-mcpu=generic")]
)
def test_a_loop_that_packs_is_not_taken_for_the_kernel_beside_it(tmp_path, architecture, options):
    function = """float NAME(volatile float* a, volatile float* b, long n) {
        float s = 0;
        for (long block = 0; block < n; ++block) {
            for (long i = 0; i < n; ++i) b[i] = a[i];
            for (long i = 0; i < n; ++i) s += a[i] * b[i];
        }
        return s;
    }"""
    code, (instructions,) = compile_functions(tmp_path, architecture, options, [function])
    packing, multiplying = sorted(loops_in(instructions)[:2])
    assert set(kernels_at(architecture, code, packing)) == {"none"}
    assert set(kernels_at(architecture, code, multiplying)) == {"scalar f32"}


def arm64_kernel(mnemonic, operands):
    """What objdump's text of a multiplication says."""
    *_, factor = re.findall(r"\b(?:[vz]\d+\.\d*([bhsd])|([hsd])\d+)", operands)
    size = "".join(factor)
    if mnemonic.startswith("bf"):
        kind = "bf16"
    elif mnemonic.startswith("f"):
        kind = {"h": "f16", "s": "f32", "d": "f64"}[size]
    else:
        kind = {"b": "int8", "h": "int16", "s": "int32", "d": "int64"}[size]
    if operands[0] != "v":
        return (
            "sme " if operands.startswith("za") else "sve " if operands[0] == "z" else "scalar "
        ) + kind
    if mnemonic in ("sdot", "udot"):
        return f"dotprod {kind}"
    return ("i8mm " if re.fullmatch("[su]+(dot|mmla)", mnemonic) else "neon ") + kind


def test_the_arm64_table_against_objdump_on_random_words(tmp_path):
    chance = random.Random(19)
    # The top bytes of Advanced SIMD, floating point, SVE and SME; and then any.
    tops = bytes.fromhex("0e2e4e6e0f2f4f6f1e1f5f04444564658081a0a1")
    words = [chance.choice(tops) << 24 | chance.getrandbits(24) for _ in range(100_000)]
    words += [chance.getrandbits(32) | 1 << 25 for _ in range(20_000)]
    words = [word for word in words if word >> 26 & 7 != 5]  # a branch leads to another word
    code = tmp_path / "words"
    code.write_bytes(b"".join(struct.pack("<II", word, 0xD65F03C0) for word in words))  # and `ret`
    listed = instructions_in(objdump("arm64", "-D", "-bbinary", "-maarch64", code))[::2]
    found = kernels_at("arm64", code, [address for address, *_ in listed])
    must_know = re.compile(r"fn?(mul|ml[as]|madd|msub|mad|msb)|(bf|f|[su]+)(dot|mmla)|[su]?ml[as]")
    seen = set()
    for (_, mnemonic, operands), kernel in zip(listed, found, strict=True):
        if mnemonic == ".inst":  # no CPU runs it
            continue
        if kernel != "none":
            assert re.search("mul|ml[as]|mad|msu?b|dot|mop", mnemonic)
            assert kernel == arm64_kernel(mnemonic, operands), (mnemonic, operands)
            seen.add(kernel.split()[0])
        elif must_know.fullmatch(mnemonic):
            assert arm64_kernel(mnemonic, operands).endswith("int64"), (mnemonic, operands)
    assert seen == {"scalar", "neon", "dotprod", "i8mm", "sve", "sme"}
