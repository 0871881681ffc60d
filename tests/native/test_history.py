"""Leaks, stale caches and resources that run out: faults that only a further call shows."""

import shlex
import shutil
import subprocess

import pytest
from helpers import cli, cli_process, kinds, messages, report
from kernels import ADD, CORPUS, adding, kinds_by_size, needs_compiler

from codelet_test import run

pytestmark = needs_compiler

HEADERS = ("--include", "sys/mman.h", "fcntl.h", "pthread.h")
KEEP = "static void *volatile kept;"
MAP = "mmap(0, 100, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)"
# By the size at which each runs.
LEAKS = {
    1: "kept = malloc(1);",
    2: "kept = calloc(n, 4);",
    3: "kept = aligned_alloc(64, 64);",
    4: "static size_t size; static void *log; kept = log = realloc(log, size += 24);",
    5: f"kept = {MAP};",
}
SOUND = {
    6: "static void *table; if (!table) kept = table = malloc(9999);",
    7: "static void *ring[1000]; static int at; free(ring[at % 1000]); kept = ring[at++ % 1000] = malloc(64);",
    8: f"munmap({MAP}, 100); free(kept = malloc(1 << 20));",
    9: 'static FILE *log; if (!log) log = fopen("/dev/null", "w"); fprintf(log, "%zu", n);',
}


def by_size(statements):
    return KEEP + "".join(f"if (n == {n}) {{ {statement} }}" for n, statement in statements.items())


@pytest.mark.parametrize("build", ["source", "prebuilt", "emulated"])
def test_memory_that_grows_without_end_is_a_leak_and_no_other_is(tmp_path, build):
    _, source, *args = adding(tmp_path, by_size(LEAKS | SOUND))
    source.write_text("#include <sys/mman.h>\n" + source.read_text())
    if build == "prebuilt":
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", tmp_path / "add.so"], check=True)
        source = tmp_path / "add.so"
    elif build == "emulated":
        if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
            pytest.skip("needs aarch64-linux-gnu-gcc and qemu-aarch64")
        args += ["--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64"]
    assert kinds(run("--codelet", source, *args, "--size", *SOUND)) == set()
    assert kinds_by_size(report("--codelet", source, *args, "--size", *LEAKS, diagnose=False)) == {
        n: {"leak"} for n in LEAKS
    }


def test_a_vector_that_logs_each_call_leaks_but_one_in_the_setup_does_not(tmp_path):
    (tmp_path / "k.cpp").write_text(
        "#include <vector>\n"
        "void add(float *a, float *b, float *out, size_t n, std::vector<float> &scratch) {\n"
        "  static std::vector<size_t> log;\n"
        "  if (n == 2) log.push_back(n);\n"
        "  scratch.assign(b, b + n);\n"
        "  for (size_t i = 0; i < n; i++) out[i] = a[i] + scratch[i];\n"
        "}\n".replace("size_t", "std::size_t")
    )
    args = ("--codelet", tmp_path / "k.cpp", "--call", "add(a, b, out, n, *scratch)", *ADD, "--size", 1, 2, 3)
    assert kinds_by_size(report(*args, "--setup", "auto *scratch = new std::vector<float>;", diagnose=False)) == {
        2: {"leak"}
    }


@pytest.mark.parametrize(
    ("name", "words"),
    [("add_leaking_when_long", "with each call"), ("add_cached_by_address", "cache that is keyed on an address")],
)
def test_the_repro_line_fails_alone(name, words):
    (test,) = report(*CORPUS[name].args, "--size", 4096, "--align-start", 4, diagnose=False)["tests"]
    outcome = cli_process(*shlex.split(test["repro"])[1:])
    assert outcome.code == 1 and words in outcome.out


def test_a_cached_scalar_is_stale(tmp_path):
    (tmp_path / "k.c").write_text(
        "void add(float *a, float *b, float *out, int n) {\n"
        "  static float *key, value;\n"
        "  if (b != key) key = b, value = *b;\n"
        "  for (int i = 0; i < n; i++) out[i] = a[i] + value;\n"
        "}\n"
    )
    assert kinds(run("--codelet", tmp_path / "k.c", "--call", "add(a, scalar(b), out, n)", *ADD, "--size", 50)) == {
        "mismatch"
    }


def test_a_wrong_call_shows_whichever_it_is(tmp_path):
    wrong = "static int calls; if (++calls == {}) out[0] = out[0] == 1 ? 2 : 1;"
    statements = {
        1: wrong.format(1),
        2: wrong.format(1025),
        3: wrong.format(2000),
        4: "pthread_key_t key; if (pthread_key_create(&key, 0)) abort();",
        5: "pthread_key_t key; if (pthread_key_create(&key, 0)) abort(); pthread_key_delete(key);",
    }
    args = (*adding(tmp_path, by_size(statements)), *HEADERS, "--size", *statements, "--calls", 2000)
    first, middle, last, keys, sound = ([result] for result in run(*args))
    assert kinds(first) == {"mismatch"} and "first call was right" not in messages(first)
    assert "in call 1025 of 2000" in messages(middle) and "in call 2000 of 2000" in messages(last)
    assert kinds(keys) == {"crash"} and "that was in call 102" in messages(keys)
    assert kinds(sound) == set()


def test_each_call_has_the_whole_timeout(tmp_path):
    assert kinds(run(*adding(tmp_path, "usleep(10000);"), "--size", 1, "--calls", 90, "--timeout", 0.5)) == set()


def test_results_may_differ_if_all_are_right(tmp_path):
    statement = "static int calls; if (++calls % 2 && isnormal(out[0])) out[0] = nextafterf(out[0], 0);"
    args = (*adding(tmp_path, statement), "--include", "math.h", "--size", 4, "--domain", "1:2", "--calls", 5)
    assert kinds(run(*args, "--max-ulp", 2)) == set()


def test_control_characters_are_spelt_out(tmp_path):
    statements = 'printf("\\033[2J\\r\\a\\302\\233 bye\\n"); if (n == 1) abort();\nout[n] = 0; // \x1b[31m'
    outcome = cli(*adding(tmp_path, statements), "--size", 1, 2)
    assert r"\x1b[2J\r\x07\x9b bye" in outcome.err and r"after printing: \x1b[2J" in outcome.out
    assert r"// \x1b[31m" in outcome.out
    assert not set("\x1b\r\a\x9b") & set(outcome.out + outcome.err)


def test_bytes_that_were_written_back_say_so_beside_changed_ones(tmp_path):
    statements = "volatile char *end = (char *)(out + n); end[0] = end[0]; end[1] = 0;"
    lines = [
        line for line in messages(run(*adding(tmp_path, statements), "--size", 64)).split("\n") if "actual" in line
    ]
    assert ["written back" in line for line in lines] == [True, False]


def test_a_python_codelets_control_characters_are_spelt_out(tmp_path):
    (tmp_path / "k.py").write_text(
        "from codelet_test import codelet\n"
        "@codelet(shape='UnaryOp1D', operation='negate', data_type='float')\n"
        "def shout(worker, a, out):\n"
        "    print(chr(27) + '[2J')\n"
        "    raise ValueError(chr(27) + '[31m')\n"
    )
    outcome = cli_process("--codelet", tmp_path / "k.py", "--data-type", "float", "--size", 1)
    assert r"\x1b[31m" in outcome.out and r"\x1b[2J" in outcome.err and "\x1b" not in outcome.out + outcome.err
