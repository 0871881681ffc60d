"""The kernels of shapes/styles.h: how each is called, what it computes, and its right and faulty styles."""

import re
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent / "shapes"
ORDERS = "plain lanes pairwise kahan wide"
LOSSES = "loses-first loses-last loses-middle loses-one doubles-one misplaces-last loses-lane"


class Kernel(NamedTuple):
    # `@` stands for the argument that asks for the plain style.
    call: str
    signature: str
    expression: str
    size: str
    right: str
    faulty: str
    flags: tuple = ()

    def command(self, folder, style, data_type="float", against="expr"):
        """Chooses the style by a file in the folder, and returns the flags that test it."""
        (folder / "style.h").write_text(f'#define STYLE_FILE "{folder}/style"\n#include "{HERE}/styles.h"\n')
        (folder / "style").touch()
        with (folder / "style").open("r+") as stream:
            stream.write(style.ljust(32, "\0"))
        name = re.search(r"(\w+)\(@", self.call)[1]
        claims = {
            "expr": ("--expr", self.expression),
            "call": ("--reference-call", self.call.replace("@", "1")),
            "function": ("--reference", f"{HERE / 'formulas.py'}:{name}"),
        }
        types = ("--data-type", data_type) if ": T" in self.signature else ()
        return (
            *("--codelet", folder / "style.h", f"--cflags=-DAS_{data_type}", "--call", self.call.replace("@", "0")),
            *("--signature", self.signature, *types, *claims[against], *self.flags),
        )


_DOT, _ROW, _ONE = "x: T[n], y: T[n] -> s: T", "x: T[n] -> y: T[n]", "x: T[n] -> s: T"
_Q15 = "x: short[n], y: short[n] -> s: "
_GEMM = "gemm(@, m, n, k, alpha, a, b, beta, c)", "alpha: T, a: T[m,k], b: T[k,n], beta: T, c: T[m,n] -> c: T[m,n]"
_SOFTMAX = "plain lanes online exp2"
_UNSTABLE = "no-max max-from-0 max-loses-last online-unguarded online-unscaled loses-one"
_BLOCKS = ("--data-type", "float", "--encode", "quantize(values, x, n)", "quantize(values, y, n)")
_DECODE = ("--decode", "dequantize(x, values, n)", "dequantize(y, values, n)")
KERNELS = {
    "dot": Kernel("s = PUT(dot(@, x, y, n))", _DOT, "sum(x * y)", "37", f"{ORDERS} fma stored-sum",
                  f"{LOSSES} skips-zeros"),
    "mixed dot": Kernel("s = dot(@, x, y, n)", _DOT[:-1] + "float", "sum(x * y)", "37", f"{ORDERS} fma",
                        "loses-one narrow-terms narrow-sum"),
    "gemm": Kernel(*_GEMM, "alpha * sum(a * b, axis=k) + beta * c", "m=2,n=3,k=37",
                   "plain lanes alpha-first blocked blas always-reads-c", "loses-one beta-in-each-block"),
    "blas gemm": Kernel(*_GEMM, "alpha * sum(a * b, axis=k) + (0 if beta == 0 else beta * c)", "m=2,n=3,k=37",
                        "plain blocked blas", "always-reads-c beta-in-each-block"),
    "softmax": Kernel("softmax(@, x, y, n)", _ROW, "softmax(x)", "37", f"{_SOFTMAX} reciprocal cut-off by-logarithm",
                      f"{_UNSTABLE} max-from-1e9"),
    "spelt softmax": Kernel("softmax(@, x, y, n)", _ROW, "exp(x - max(x)) / sum(exp(x - max(x)))", "37",
                            f"{_SOFTMAX} reciprocal", _UNSTABLE),
    "log_softmax": Kernel("log_softmax(@, x, y, n)", _ROW, "log_softmax(x)", "37", f"{_SOFTMAX} one-shift",
                          f"{_UNSTABLE} log-of-softmax"),
    "logsumexp": Kernel("s = logsumexp(@, x, n)", _ONE, "logsumexp(x)", "37", _SOFTMAX, _UNSTABLE),
    "attention": Kernel("attention(@, q, key, v, y, n, d, e)", "q: T[d], key: T[n,d], v: T[n,e] -> y: T[e]",
                        "sum(softmax(sum(q * key, axis=d) * 0.25, axis=n) * v, axis=n)", "n=19,d=8,e=3",
                        "plain lanes online", "no-max online-unscaled loses-one"),
    "rms_norm": Kernel("rms_norm(@, x, w, y, n)", "x: T[n], w: T[n] -> y: T[n]", "x * rsqrt(mean(x * x) + 1e-6) * w",
                       "37", f"{ORDERS} divides weight-first rounds-twice", "loses-one eps-outside no-eps n-less-1"),
    "bf16 norm": Kernel("rms_norm(@, x, w, y, n)", "x: T[n], w: T[n] -> y: T[n]",
                        "bf16(float(x) * rsqrt(mean(float(x) * float(x), axis=n) + 1e-6) * float(w))", "37",
                        f"{ORDERS} divides weight-first", "loses-one eps-outside no-eps narrow-sum truncates"),
    "layer_norm": Kernel("layer_norm(@, x, w, b, y, n)", "x: T[n], w: T[n], b: T[n] -> y: T[n]",
                         "d = x - mean(x); y = d * rsqrt(mean(d * d) + 1e-6) * w + b", "37",
                         "plain lanes welford shifts-last scale-and-shift",
                         "loses-one one-pass eps-outside no-eps n-less-1"),
    "nrm2": Kernel("s = nrm2(@, x, n)", _ONE, "sqrt(sum(x * x))", "37", "plain lanes scaled hypot", "loses-one"),
    "mean": Kernel("s = mean(@, x, n)", _ONE, "mean(x)", "37", "plain lanes running divides-first", "loses-one"),
    "prod": Kernel("s = prod(@, x, n)", _ONE, "prod(x)", "37", "plain lanes", "loses-one"),
    "cumsum": Kernel("cumsum(@, x, y, n)", _ROW, "cumsum(x)", "77", "plain scan", "loses-carry"),
    "min_max": Kernel("min_max(@, x, &lo, &hi, n)", "x: T[n] -> lo: T, hi: T", "lo = min(x); hi = max(x)", "37",
                      "plain", "max-from-0 max-from-lowest max-loses-last"),
    "argmax": Kernel("s = argmax(@, x, n, 1)", "x: T[n] -> s: int", "argmax(x)", "37", "plain lanes from-first",
                     "max-from-0 max-from-1e9 last-of-ties lowest-lane-wins"),
    "argmin": Kernel("s = argmax(@, x, n, -1)", "x: T[n] -> s: int", "argmin(x)", "37", "plain lanes from-first",
                     "max-from-0 max-from-1e9 last-of-ties lowest-lane-wins"),
    "any": Kernel("s = any_above(@, x, y, n, 0)", _DOT[:-1] + "bool", "any(x > y)", "37", "plain", "loses-one"),
    "all": Kernel("s = any_above(@, x, y, n, 1)", _DOT[:-1] + "bool", "all(x > y)", "37", "plain", "loses-one"),
    "axpy": Kernel("axpy(@, alpha, x, y, n)", "alpha: T, x: T[n], y: T[n] -> y: T[n]", "y + alpha * x", "37",
                   "plain fma blas", "narrow-terms"),
    "transpose": Kernel("transpose(@, x, y, m, n)", "x: T[m,n] -> y: T[n,m]", "x", "m=3,n=5", "plain", "copies"),
    "state": Kernel("s = track(@, x, h, n)", "x: T[n], h: T[n] -> s: T, h: T[n]",
                    "s = sum(x * h); h = h + 0.25 * (x - h)", "37", "plain lanes", "stale-last loses-one"),
    "complex dot": Kernel("complex_dot(@, x, y, &s, n)", "x: complex64[n], y: complex64[n] -> s: complex64",
                          "sum(conj(x) * y)", "37", "plain lanes four-sums", "no-conj loses-one narrow-terms"),
    "q15 dot": Kernel("s = dot_q15(@, x, y, n)", _Q15 + "int64", "sum(x * y)", "38", "plain",
                      "pmaddwd sums-in-32-bits loses-last"),
    "shifted q15": Kernel("s = scaled_q15(@, x, y, n, 0)", _Q15 + "short", "clamp(sum(x * y) >> 15, -32768, 32767)",
                          "38", "plain", "pmaddwd toward-zero wraps loses-last"),
    "rounded q15": Kernel("s = scaled_q15(@, x, y, n, 1)", _Q15 + "short", "sum(x * y) / 32768.0", "38", "plain",
                          "pmaddwd toward-zero wraps ties-up", ("--saturate", "--rounding", "nearest-away")),
    "uint8 dot": Kernel("s = dot_u8(@, x, y, n)", "x: uint8[n], y: int8[n] -> s: int", "sum(x * y)", "38", "plain",
                        "maddubs as-signed"),
    "block dot": Kernel("s = dot_q8(@, x, y, n)", "x: block_q8[n/32], y: block_q8[n/32] -> s: float", "sum(x * y)",
                        "256", "plain lanes dequantizes", "loses-one loses-a-code first-scale sums-in-16-bits",
                        _BLOCKS + _DECODE),
}  # fmt: skip
