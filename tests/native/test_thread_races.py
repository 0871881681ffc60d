"""Races between a kernel's threads are found from what orders them, and nothing that does order them is missed."""

import re
import shutil

import pytest
from helpers import EXAMPLES, cli, kinds, messages
from kernels import ADD, needs_compiler

from codelet_test import run

pytestmark = needs_compiler

# One program serves all kernels: the file that $KERNEL_FILE names picks one.
SOURCE = r"""
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <mutex>
#include <omp.h>
#include <shared_mutex>
#include <thread>
#include <vector>
#define KERNEL(name) if (!strcmp(chosen, #name))
#define OMP(words) _Pragma(#words)
#define EACH for (int i = 0; i < n; i++)
template <class F> void both(F f) { std::thread other(f, 1); f(0); other.join(); }

struct Pool {
  std::mutex lock; std::condition_variable changed; std::function<void()> job;
  Pool() {
    std::thread([this] {
      for (std::unique_lock<std::mutex> held(lock);; job(), job = nullptr, changed.notify_all())
        changed.wait(held, [this] { return bool(job); });
    }).detach();
  }
  void run(std::function<void()> given) {
    std::unique_lock<std::mutex> held(lock);
    job = given, changed.notify_all(), changed.wait(held, [this] { return !job; });
  }
};

void add(const float *a, const float *b, float *o, int n) {
  static volatile int count;
  auto all = [&] { EACH o[i] = a[i] + b[i]; };
  char chosen[32];
  FILE *file = fopen(getenv("KERNEL_FILE"), "r");
  fgets(chosen, sizeof chosen, file), fclose(file);
  omp_set_num_threads(3);
  KERNEL(openmp) {
    std::vector<float> t(n);
    int sum = 0, other = 0, chain = 0;
    OMP(omp parallel for schedule(dynamic)) EACH o[i] = 0;
    OMP(omp parallel) {
      OMP(omp for reduction(+ : sum, other)) EACH t[n - 1 - i] = a[n - 1 - i], sum++, other++;
      OMP(omp for schedule(guided)) EACH o[i] = t[i];
      OMP(omp critical) count = count + 1;
      OMP(omp atomic) sum++;
      OMP(omp barrier)
      OMP(omp for ordered schedule(static, 1)) EACH { OMP(omp ordered) count = count + 1; }
      OMP(omp single) {
        for (int k = 0; k < 6; k++) { OMP(omp task depend(inout : chain) shared(chain)) chain++; }
        OMP(omp taskwait)
        count = chain;
        OMP(omp taskloop reduction(+ : other)) EACH t[i] = b[i], other++;
        EACH { OMP(omp task firstprivate(t)) o[i] += t[i]; }
      }
    }
    if (sum != n + 3 || other != 2 * n || chain != 6) abort();
  }
  KERNEL(library) {
    static Pool *pool = new Pool;
    std::mutex lock; std::shared_mutex shared; std::once_flag once; std::atomic<int> ready{0};
    pool->run(all);
    both([&](int) { std::lock_guard<std::mutex> held(lock); all(); });
    both([&](int) { std::call_once(once, all); static std::vector<int> t(9, n); (void)*(volatile int *)&t[3]; });
    both([&](int k) { if (k) std::unique_lock{shared}, count = 1; else std::shared_lock{shared}, +count; });
    both([&](int k) { while (ready.load(std::memory_order_acquire) != k) sched_yield(); all(); ready = 1; });
    std::async(std::launch::async, all).get();
  }
  KERNEL(no_barrier) OMP(omp parallel) {
    OMP(omp for nowait) EACH o[i] = a[i];
    OMP(omp for) EACH o[n - 1 - i] = a[n - 1 - i] + b[n - 1 - i];
  }
  KERNEL(shared_counter) { all(); both([&](int) { count = count + 1; }); }
  KERNEL(two_locks) { std::mutex locks[2]; both([&](int k) { std::lock_guard<std::mutex> held(locks[k]); all(); }); }
  KERNEL(copies) { all(); std::vector<float> t(o, o + n); both([&](int) { memcpy(o, t.data(), 4 * n); }); }
  KERNEL(relaxed_flag) {
    std::atomic<int> ready{0};
    auto relaxed = std::memory_order_relaxed;
    both([&](int k) { while (ready.load(relaxed) != k) std::this_thread::yield(); all(); ready.store(1, relaxed); });
  }
  KERNEL(only_when_large) { if (n < 1 << 20) all(); else both([&](int k) { if (k) all(); else o[9] = a[9] + b[9]; }); }
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("threads") / "kernels.cpp"
    path.write_text(SOURCE)
    return path


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(
    ("name", "size", "is_racy"),
    [
        ("openmp", "20..24", False),
        ("library", "20..24", False),
        ("no_barrier", "20..24", True),
        ("shared_counter", "20..24", True),
        ("two_locks", "20..24", True),
        ("copies", "20..24", True),
        ("relaxed_flag", "20..24", True),
        ("only_when_large", 2**20, True),
    ],
)
def test_a_race_fails_every_test_and_an_order_none(name, size, is_racy, source, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    monkeypatch.setenv("KERNEL_FILE", str(source.with_name("name")))
    source.with_name("name").write_text(name)
    flags = ("--cxx", "g++", "--cflags=-fopenmp -std=c++17", "--size", size, "--thorough")
    results = list(run("--codelet", source, "--call", "add(a, b, out, n)", *ADD, *flags))
    if is_racy:
        assert results and all("race" in kinds([result]) for result in results)
    else:
        # libgomp itself leaks the table of a region's task dependences.
        assert kinds(results) - {"leak"} == set(), messages(results)


def halves(name):
    return ("--codelet", EXAMPLES / "threads.c", "--call", f"{name}(a, b, out, n)", *ADD, "--size", 9)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_strict_names_both_accesses(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    text = messages(run(*halves("add_in_overlapping_halves"), "--strict", "--cc", compiler))
    assert "a write in one thread and a write in another" in text and "out[4]" in text
    assert re.search(r"at \S*threads.c:13:.*\n(.*from.*\n)?  and \S*threads.c:13:", text)


def test_a_note_says_that_races_were_not_looked_for():
    outcome = cli(*halves("add_in_overlapping_halves"))
    assert outcome.code == 0 and "races between them were not looked for; --thorough" in outcome.out + outcome.err
    plain = cli("--codelet", EXAMPLES / "undefined.c", "--call", "add_wrapping(a, b, out, n)", "--operation", "add",
                "--data-type", "int", "--size", 9)  # fmt: skip
    assert plain.code == 0 and "races" not in plain.out + plain.err


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")),
    reason="needs aarch64-linux-gnu-gcc and qemu-aarch64",
)
def test_a_note_says_that_the_detector_does_not_run_under_a_runner():
    outcome = cli(*halves("add_in_halves"), "--strict", "--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64")
    assert outcome.code == 0 and "does not run under --runner" in outcome.out + outcome.err
