"""What a fault says about a test in which `out` lies in an input."""

from dataclasses import replace

from codelet_test.model.fault import Fault
from codelet_test.model.subject import Vertex


def with_alias_line(vertex: Vertex, fault: Fault) -> Fault:
    alias = vertex.alias
    if alias and alias.is_strict:
        line = f"a --strict check: out is {alias.name} here, and no restrict was found that forbids it"
    elif alias and alias.offset and fault.kind == "mismatch":
        name = vertex.inputs[alias.input].name
        line = f"out is {alias.name}, so each {name}[i] must be read after out[i-{alias.offset}] is stored there"
    else:
        return fault
    return replace(fault, message=f"{fault.message}\n{line}")
