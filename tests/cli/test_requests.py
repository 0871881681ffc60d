"""The flags and the fields of a `Request` agree."""

import pickle
from dataclasses import replace

import pytest

from codelet_test.cli.parse import parse
from codelet_test.resolve.request import Request


@pytest.mark.parametrize("command", ["test", "list", "accuracy", "tensor", "batch"])
def test_a_request_has_the_defaults_of_the_flags(command):
    words = [] if command == "test" else [command]
    assert parse(words).request == Request(command=command)


def test_a_request_can_travel_to_a_worker():
    words = "--vertexRE ^Bin --input-types half,half,float --device-type IpuModel2 --compare-cycles --shard 2/3"
    request = parse(words.split()).request
    assert pickle.loads(pickle.dumps(request)) == request != replace(request, input_types=())
