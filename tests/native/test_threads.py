"""Kernels whose threads start in a constructor, and faults in such threads."""

import subprocess

import pytest
from helpers import report
from kernels import ADD, kinds_by_size, needs_compiler

pytestmark = needs_compiler

POOL = r"""
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

static struct Pool {
  std::mutex mutex;
  std::condition_variable changed;
  std::function<void(int)> task;
  long round = 0, busy = 0;
  Pool() {
    for (int id = 0; id < 3; id++) std::thread([this, id] {
      for (long done = 0;; done++) {
        std::unique_lock<std::mutex> lock(mutex);
        changed.wait(lock, [&] { return round > done; });
        lock.unlock(), task(id), lock.lock();
        busy--, changed.notify_all();
      }
    }).detach();
  }
  void run(std::function<void(int)> next) {
    std::unique_lock<std::mutex> lock(mutex);
    task = next, round++, busy = 3, changed.notify_all();
    changed.wait(lock, [&] { return !busy; });
  }
} pool;

extern "C" void add(const float *a, const float *b, float *out, std::size_t n) {
  pool.run([=](int id) {
    for (std::size_t i = id; i < n; i += 3) out[i] = a[i] + b[i];
    if (n == 16) out[n + id] = 0;
    if (n == 32) (void)*(volatile const float *)(a + n + id);
    if (n == 33) *(volatile char *)(n + id) = 0;
    if (n == 34) for (volatile float *p = out;;) *p++ = 0;
  });
}
"""
OPENMP = r"""
__attribute__((constructor)) static void warm_up(void) {
  _Pragma("omp parallel num_threads(3)") { volatile int busy = 0; }
}
void add(const float *a, const float *b, float *out, long n) {
  _Pragma("omp parallel for num_threads(3)") for (long i = 0; i < n; i++) out[i] = a[i] + b[i];
}
"""


@pytest.mark.parametrize("is_prebuilt", [False, True], ids=["source", "prebuilt"])
def test_a_global_pool_fails_only_where_its_threads_do(tmp_path, is_prebuilt):
    path = tmp_path / "pool.cpp"
    path.write_text(POOL)
    if is_prebuilt:
        subprocess.run(["c++", "-O1", "-shared", "-fPIC", "-pthread", path, "-o", tmp_path / "pool.so"], check=True)
        path = tmp_path / "pool.so"
    written = report("--codelet", path, "--call", "add(a, b, out, n)", *ADD, "--size", "0..40", diagnose=False)
    assert kinds_by_size(written) == {16: {"overwrite"}, 32: {"overread"}, 33: {"crash"}, 34: {"overwrite"}}


def test_an_openmp_warm_up_passes(tmp_path):
    path = tmp_path / "warm.c"
    path.write_text(OPENMP)
    if subprocess.run(["cc", "-fopenmp", "-shared", "-fPIC", path, "-o", tmp_path / "warm.so"]).returncode:
        pytest.skip("needs OpenMP")
    written = report("--codelet", path, "--call", "add(a, b, out, n)", *ADD, "--cflags=-fopenmp", "--size", "0..20")
    assert written["summary"]["passed"] == 21
