"""Poplar vertices that use the SDK's headers: vector types, intrinsics and inline assembly."""

import shutil

import pytest
from helpers import cli, kinds, refusal

from codelet_test import run

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

VERTICES = r"""
#include <ipudef.h>
#include <ipu_intrinsics>
#include <arch/gc_tile_defines.h>
#include <poplar/FieldTypes.hpp>
#include <poplar/Vertex.hpp>
using namespace poplar;
#define UNROLL 2
#define CHECK(...) if (!(__VA_ARGS__)) return __builtin_printf("line %d\n", __LINE__), false

using rptsize_t = unsigned short;
typedef float pair __attribute__((ext_vector_type(2)));
struct int4 { int x, y, z, w; };

template <unsigned Alignment, bool Stores> struct Add : Vertex {
  Input<Vector<half, VectorLayout::SPAN, Alignment>> a, b;
  Output<Vector<half, VectorLayout::SPAN, 8>> out;
  void compute() {
    half4 *x = reinterpret_cast<half4 *>(&a[0]), *z = reinterpret_cast<half4 *>(&out[0]);
    const half4 *y = reinterpret_cast<const half4 *>(&b[0]);
#pragma unroll UNROLL
    for (rptsize_t i = 0; i < a.size() / 4; i++) {
      ipu::store_postinc(&z, x[i] + ipu::load_postinc(&y, 1), 1);
      if (Stores) x[i] = z[-1];
      asm volatile("# only a comment" ::: "memory");
    }
    for (unsigned i = a.size() / 4 * 4; i < a.size(); i++) out[i] = a[i] + b[i];
  }
};

struct Copy {
  Input<Vector<float>> a;
  Output<Vector<float>> out;
};

template <class V, class W> bool same(V x, W y) { return sizeof x == sizeof y && !__builtin_memcmp(&x, &y, sizeof x); }

struct Intrinsics : MultiVertex, Copy {
  bool compute(unsigned worker) {
    float2 x = {-3, 4}, y = {2, 4}, bounds = {-1, 3};
    half4 h = {1, -2, 9, 4};
    CHECK(same(x * y - 1.f, float2{-7, 15}) && same(x < y, int2{-1, 0}) && same(h > h * h - h, short4{-1, 0, 0, 0}));
    CHECK(same(__builtin_convertvector(h, float4), float4{1, -2, 9, 4}) && sizeof(half8) == 16);
    CHECK(same(ipu::sqrt(ipu::fabs(h * h)), half4{1, 2, 9, 4}) && same(ipu::fma(x, y, y), float2{-4, 20}));
    CHECK(ipu::rsqrt(4.f) == 0.5f && ipu::sigmoid(h[0] - h[0]) == 0.5f && same(ipu::pow(y, y), float2{4, 256}));
    CHECK(same(__builtin_ipu_f32v2max(x, y), y) && same(ipu::min(x, y), x) && __builtin_ipu_max(1.f, 2.f) == 2);
    CHECK(same(ipu::absadd(x, y), float2{5, 8}) && same(__builtin_ipu_absmax(x, y), float2{3, 4}));
    CHECK(same(ipu::clamp(x, bounds), bounds) && same(ipu::clamp(h, half2{0, 5}), half4{1, 0, 5, 4}));
    CHECK(same(__builtin_ipu_cmplt(x, y), int2{-1, 0}) && same(ipu::cmpge(h, -h), short4{-1, 0, -1, -1}));
    CHECK(__builtin_ipu_andc_f32(-3.f, -0.f) == 3 && __builtin_ipu_or(4, 1) == 5);
    CHECK(same(ipu::sum(h), float2{-1, 13}) && same(ipu::maxc(h), half2{1, 9}));
    CHECK(same(ipu::sort4x32lo(x, y), float2{-3, 2}) && same(ipu::roll32(x, y), float2{4, 2}));
    CHECK(__builtin_ipu_shuf8x8hi(0x44332211, 0x88776655) == 0x88447733);
    CHECK(same(__builtin_ipu_isinf(float2{1, INFINITY}), int2{0, 1}) && __builtin_ipu_ln(1.f) == 0);
    CHECK(same(half4_fabs(h), half4{1, 2, 9, 4}) && same(pair{2, 4}, y) && TMEM_BASE_ADDR > 0);
    CHECK((__builtin_ipu_get(CSR_W_WSR__INDEX) & CSR_W_WSR__CTXTID_M1__MASK) == worker);
    for (unsigned i = __builtin_ipu_get_worker_id(); i < a.size(); i += CTXT_WORKERS) out[i] = a[i];
    return true;
  }
};

int kind(int2) { return 0; }
int kind(long2 mask) { return sizeof mask; }
int renamed() asm("another_name");

float noise() {
  using namespace ipu;
  register unsigned bits asm("$m0") = urand32();
  return ipu::f32v2grand()[0] + (__builtin_ipu_novel(bits) & 3);
}
struct Random : Vertex, Copy {
  void compute() { out[0] = noise() + __builtin_ipu_get(CSR_W_FP_STS__INDEX); }
};

asm(".macro twice x\n f32add \\x, \\x, \\x\n.endm");
struct Assembly : SupervisorVertex, Copy {
  __attribute__((target("supervisor"))) void compute() {
    asm volatile(R"(
      f32add %[sum], %[x], $a0  # (a comment
    )" : [sum] "=r"(out[0])
       : [x] "r"(a[0]) : "$a0");
  }
};
"""

IPU_ONLY = """
#include <Vertex.hpp>
#ifndef __IPU__
#error Only for an IPU
#endif
struct Negate : poplar::Vertex {
  poplar::InOut<poplar::Vector<float>> x;
  void compute() {
    for (rptsize_t i = 0; i < x.size(); i++) x[i] = (-float2{x[i], 0})[0];
  }
};
"""
ADD = ("--operation", "add", "--data-type", "half", "--size", "11")
COPY = ("--expr", "a", "--data-type", "float", "--size", "11")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("headers") / "vertices.cpp"
    path.write_text(VERTICES)
    return path


@pytest.fixture(params=["g++", "clang++"])
def vertex(request, path):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    return ("--codelet", path, "--cxx", request.param, "--vertex")


def test_a_vector_loop_runs_beside_vertices_that_cannot(vertex):
    assert kinds(run(*vertex, "Add<8,false>", *ADD)) == set()


def test_a_store_through_a_cast_input_is_a_clobber(path):
    assert "clobber" in kinds(run("--codelet", path, "--vertex", "Add<8,true>", *ADD))


def test_a_vector_load_needs_its_alignment(path):
    assert "misaligned" in kinds(run("--codelet", path, "--vertex", "Add<2,false>", *ADD[:4]))


def test_vector_types_and_intrinsics_give_the_ipus_values(vertex):
    assert kinds(run(*vertex, "Intrinsics", *COPY)) == set()


def test_other_intrinsics_are_refused_by_name(vertex):
    message = refusal(*vertex, "Random", *COPY)
    names = ("ipu::f32v2grand", "ipu::urand32", "__builtin_ipu_novel", "__builtin_ipu_get")
    assert all(name in message for name in names)


def test_inline_assembly_is_refused_with_its_line(vertex):
    line = VERTICES[: VERTICES.index("asm volatile(R")].count("\n") + 1
    assert f"inline assembly (f32add at vertices.cpp:{line})" in refusal(*vertex, "Assembly", *COPY)


@pytest.mark.parametrize("obstacle", ["#error Only for an IPU", "static_assert(false);"])
def test_a_file_for_the_ipu_alone_is_compiled_as_for_one(tmp_path, obstacle):
    (tmp_path / "only.cpp").write_text(IPU_ONLY.replace("#error Only for an IPU", obstacle))
    outcome = cli("--codelet", tmp_path / "only.cpp", "--operation", "negate", "--data-type", "float", "--size", "5")
    assert outcome.code == 0, outcome
    assert "the __IPU__ branches were run" in outcome.out + outcome.err


@pytest.mark.parametrize(("header", "is_sdk"), [("poplar/Graph.hpp", True), ("mine/tables.hpp", False)])
def test_only_a_header_of_the_users_is_to_be_looked_for(tmp_path, header, is_sdk):
    (tmp_path / "lacks.cpp").write_text(f"#include <poplar/Vertex.hpp>\n#include <{header}>\n")
    outcome = cli("--codelet", tmp_path / "lacks.cpp", *COPY)
    assert outcome.code == 2
    assert ("no stand-in" in outcome.err, "-IFOLDER" in outcome.err) == (is_sdk, not is_sdk)


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_clang_takes_over_a_file_that_only_it_accepts(tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    source = IPU_ONLY.replace("struct Negate", "float2 twice(float x) { return {x, x}; }\nstruct Negate")
    (tmp_path / "braces.cpp").write_text(source.replace("float2{x[i], 0}", "twice(x[i])"))
    call = ("--codelet", tmp_path / "braces.cpp", "--operation", "negate", "--data-type", "float", "--size", "5")
    assert cli(*call).code == 0
