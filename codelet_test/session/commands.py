"""Which module does each command's work."""

from importlib import import_module

from codelet_test.resolve.request import Request
from codelet_test.session.run import Plan

# Each has `plan(request)`, and is imported only for its own command. A batch is a list of requests for these.
_MODULES = {"test": "testing", "list": "listing", "accuracy": "measuring", "tensor": "tensors"}


def plan_of(request: Request) -> Plan:
    """Checks a request and compiles what it needs, so that an error comes before any test."""
    plan: Plan = import_module(f"codelet_test.session.{_MODULES[request.command]}").plan(request)
    return plan
