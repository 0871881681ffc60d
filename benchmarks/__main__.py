import sys

from tabulate import tabulate

from benchmarks import accuracy, assembly, cuda, native, python, scale, scan, shapes, tensor, tile

SUITES = {
    "tile": tile,
    "native": native,
    "shapes": shapes,
    "python": python,
    "cuda": cuda,
    "scan": scan,
    "assembly": assembly,
    "accuracy": accuracy,
    "tensor": tensor,
    "scale": scale,
}

names = sys.argv[1:] or list(SUITES)
if not set(names) <= set(SUITES):
    sys.exit(f"the benchmarks are: {', '.join(SUITES)}")
figures = [figure for name in names for figure in SUITES[name].figures()]
rows = [(f.name, f.value, "{} {}".format(*f.target), "met" if f.is_met else "MISSED", f.detail) for f in figures]
print(tabulate(rows, ("figure", "measured", "target", "", "from"), floatfmt=".2f"))
sys.exit(not all(figure.is_met for figure in figures))
