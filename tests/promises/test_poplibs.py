"""The built-in catalogue has the vertices and the estimates of the release."""

from collections import Counter

import pytest
from helpers import report

from codelet_test import run

# By family: how many vertices take each data type.
COUNTS = {
    "unary": "half:110 float:110 int:32 uint:16 longlong:12 ulonglong:4 short:4 ushort:4 bool:4",
    "binary": "half:174 float:174 int:180 uint:172 longlong:170 ulonglong:160 short:50 ushort:50 bool:80",
    "cast": "quarter:15 half:30 float:27 char:36 schar:36 uchar:36 int:33 uint:33 short:33 ushort:33 bool:33",
    "ternary": "half:9 float:9 int:9 uint:5 bool:5",
    "scaled": "half:25 float:14 int:6 uint:6 quarter:2 longlong:2 ulonglong:2 bool:2 char:2 schar:2 uchar:2",
    "reduce": "half:80 float:80 int:40 uint:16 bool:16",
}
# In tile cycles.
ESTIMATES = {
    "UnaryOp1D --operation tanh --data-type half --size 3000": 3122,
    "UnaryOp2D --operation sqrt --data-type float --size [100,7]": 3360,
    "BinaryOp1D --operation add --data-type half --size 3000": 2417,
    "BinaryOp2D --operation divide --data-type int --size 5x30": 249_330,
    "BroadcastScalar1D --operation multiply --data-type float --size 999": 1139,
    "BroadcastVectorInner1D --operation add --data-type half --size 960 --size2 8": 539,
    "Cast1D --data-type float --cast half --size 3000": 1746,
    "Clamp --data-type float --size [100,7]": 750,
    "ScaledAddSupervisor --data-type float --size 3000": 4703,
}


@pytest.mark.parametrize("family", COUNTS)
def test_a_family_has_its_vertices_for_each_type(family):
    counts = Counter(vertex["data_type"] for vertex in report("list", "--family", family)["vertices"])
    assert {f"{data_type}:{count}" for data_type, count in counts.items()} == set(COUNTS[family].split())


@pytest.mark.parametrize("words", ESTIMATES)
def test_an_estimate_is_what_it_was(words):
    results = run("--vertex", *words.split(), "--device-type", "IpuModel2")
    assert {result.estimated_cycles for result in results} == {ESTIMATES[words]}
