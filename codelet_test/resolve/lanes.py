"""`--lanes`: what it can't go with."""

from codelet_test.backends.native.call import Call
from codelet_test.cli.command import Options
from codelet_test.errors import UsageError, shortened


def check_lanes(options: Options) -> None:
    if options.family == "reduce":
        raise UsageError("--lanes is for element-wise kernels; leave it out for a reduction", "--lanes")
    call = Call(options.call) if options.call else None
    if not (call and call.is_element_wise):
        cause = f"--call {shortened(call.text)!r} is about whole arrays" if call else "there is no --call"
        raise UsageError(
            f"--lanes is for a function of vectors, called as 'out[i] = f(a[i])', and {cause}; "
            "for a kernel that has no tail, give --size-multiple",
            "--lanes",
        )
