"""How a kernel's process ended, in words."""

import signal


def death_of(ending: int) -> str:
    """Returns how a process ended, from its exit code or minus its signal."""
    if ending >= 0:
        return f"called exit({ending})"
    name = signal.Signals(-ending).name if -ending in set(signal.Signals) else f"signal {-ending}"
    return f"died on {name} ({signal.strsignal(-ending)})"
