"""Whether a program fits its tiles."""

from collections import Counter
from collections.abc import Sequence

from codelet_test.errors import UsageError
from codelet_test.ipu.addresses import footprint
from codelet_test.model.settings import DeviceType
from codelet_test.tensor.launch import Step
from codelet_test.tensor.regions import total
from codelet_test.tensor.tensors import Tensor


def check_memory(inputs: Sequence[Tensor], steps: Sequence[Step], device: DeviceType) -> None:
    """In a step, a tile holds its vertices' operands with their guards, and its part of every other live tensor."""
    live = list(inputs)
    for index, step in enumerate(steps if device.memory else ()):
        needed: Counter[int] = Counter()
        for launch in step.launches:
            needed[launch.tile] += footprint(launch.case)
        working = set(needed)
        for tensor in live:
            for tile, regions in tensor.mapping.items():
                # An operand that lies where it is needed is the vertex's own, not a second copy.
                is_used_here = tensor in step.inputs and tile in working
                is_in_use = is_used_here and (
                    regions == step.output.mapping.get(tile) or tensor.size != step.output.size
                )
                needed[tile] += 0 if is_in_use else total(regions) * tensor.format.size
        tile, most = needed.most_common(1)[0]
        if device.memory and most > device.memory:
            raise UsageError(
                f"tile {tile} is too small: step {index}, {step.name}, needs {most:,} bytes there, past the limit of "
                f"{device.memory:,} (624 KiB) in a {device.name} tile's memory; spread the tensors over more --tiles, "
                "or use --device-type IpuModel2, which has no such limit",
                "--tiles",
            )
        live = [tensor for tensor in live if tensor in inputs or tensor not in step.inputs] + [step.output]
