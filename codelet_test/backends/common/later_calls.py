"""The words for a test whose calls, under `--calls`, gave different results."""


def changed_in(first: int, shown: int, calls: int) -> str:
    """Returns the note for a result that changed in the call `first`, and is shown as the call `shown` left it."""
    note = f"the first call was right; the result first changed in call {first} of {calls}"
    return note if shown == first else f"{note}, and these values are from call {shown}"
