"""Reads the calls of a request in the language of its backend."""

from codelet_test.backends.calls.call import Call
from codelet_test.backends.registry import PYTHON_CALLS
from codelet_test.errors import attributed_to
from codelet_test.resolve.request import Request


def call_in(request: Request, text: str) -> Call:
    if request.backend_of_files is not PYTHON_CALLS:
        return Call(text)
    from codelet_test.backends.python.call import PythonCall  # Most runs are spared its imports.

    return PythonCall(text)


def call_with_setup(request: Request) -> Call:
    """Returns `--setup` and `--call` as one piece of code."""
    call = call_in(request, request.call or "out")
    with attributed_to("--setup"):
        return call.after("\n;".join(request.setup))
