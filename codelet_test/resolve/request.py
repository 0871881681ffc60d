"""What a user asks for, however it was asked: on a command line, in an options file or from Python."""

import re
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from functools import cache
from typing import Any, Literal

from codelet_test.backends.registry import PYTHON_CALLS, Backend, backend_for
from codelet_test.frozen import frozen
from codelet_test.model.settings import DEVICE_TYPES, DeviceType
from codelet_test.numerics.formats import QUARTER, QUARTER_LAYOUTS, Format
from codelet_test.plan.shard import WHOLE, Shard

CommandName = Literal["test", "accuracy", "tensor", "list", "batch", "scan"]
Words = tuple[str, ...]


@cache
def field_of(flag: str) -> str:
    return "imports" if flag == "--import" else flag.removeprefix("--").replace("-", "_").lower()


@frozen(kw_only=True)
class Request:
    """A command, and a field for each flag, named as the flag is. `--help` says what each one means.

    A flag that was not given, or that the command does not have, has its default.
    """

    command: CommandName = "test"
    # The flags as they were written, each as `--flag=value`. They are for repro lines and messages, never for logic.
    given: Words = ()
    options_files: Words = ()
    # A note for each flag that takes one value, and was given more.
    repeats: Mapping[str, str] = field(default_factory=dict)
    # In a batch: the options file that this request stands for, and its place among the others.
    batch_file: str = ""
    place_in_batch: int = 0

    # Selecting. The tensor command takes at most one operation, reduction and output type.
    family: str | None = None
    vertex: Words = ()
    vertexre: re.Pattern[str] | None = None
    operation: Words = ()
    data_type: tuple[Format, ...] = ()
    # One entry for each word, since a word may list several types with commas.
    input_types: tuple[tuple[Format, ...], ...] = ()
    cast: tuple[Format, ...] = ()
    output_type: tuple[Format, ...] = ()
    allow_misaligned: tuple[bool, ...] = ()
    reduce: Words = ()
    update: tuple[bool, ...] = ()

    # Sizes and placement.
    size: Words = ()
    size2: Words = ()
    b_slices: int = 1
    align_start: tuple[int, ...] = ()
    align_only: str | None = None
    align_each: tuple[tuple[str, int], ...] = ()
    calls: int = 1
    preceded_by: int = 0
    offset_operands: int | None = None

    # Data.
    random_seed: int = 1
    data_start: int | None = None
    input_value: tuple[tuple[str, str], ...] = ()
    plant: tuple[tuple[str, str], ...] = ()
    coverage: bool = False
    fp8_format: str = "F143"
    fp8_scale: int = 0
    exhaustive: bool = False

    # Checks.
    max_ulp: float | None = None
    ignore_data: bool = False
    disable_fp_exceptions: bool = False
    timeout: float | None = None
    strict: bool = False
    thorough: bool = False

    # The user's own kernels.
    codelet: Words = ()
    backend: str | None = None
    call: str | None = None
    signature: str | None = None
    lanes: int | None = None
    expr: str | None = None
    reference: str | None = None
    reference_call: str | None = None
    operand: Words = ()
    encode: Words = ()
    decode: Words = ()
    include: Words = ()
    link: Words = ()
    cflags: Words = ()
    cc: str | None = None
    cxx: str | None = None
    runner: str | None = None
    target: Words = ()
    setup: Words = ()
    param: Words = ()
    ignore_races: bool = False
    workers: int | None = None
    alias: Words = ()
    alias_only: bool = False

    # Python functions. `functions` is no flag: it holds the callables of `codelet_test.check`, by the call's names.
    imports: Words = ()
    functions: tuple[tuple[str, Callable[..., Any]], ...] = ()
    # Nor is this. If no command line can name those callables, it has the arguments that stand for them in `check`.
    callables: Words = ()
    arrays: str | None = None
    strided: bool = False
    view: Words = ()
    config: tuple[int, ...] = ()

    # Quantised results.
    rounding: str | None = None
    saturate: bool = False
    max_abs_error: float | None = None
    max_rel_error: float | None = None

    # What the kernel does not handle.
    alignment: int | None = None
    min_size: int | None = None
    max_size: int | None = None
    separate_operands: bool = False
    size_multiple: int | None = None
    allow_overread: int | None = None
    require: Words = ()
    # Each with the name of its input, or with "" for all the others.
    domain: tuple[tuple[str, tuple[int | float, int | float]], ...] = ()
    finite_only: bool = False
    flush_subnormals: bool = False
    no_signed_zeros: bool = False

    # Device and cycles.
    device_type: DeviceType = DEVICE_TYPES[0]
    cycles: bool = False
    compare_cycles: DeviceType | None = None
    cycle_threshold: float = 10.0
    group_tests: int = 400
    num_tiles: int = 4
    baseline: str | None = None
    save_baseline: str | None = None

    # Known failures.
    known_failures: str | None = None
    save_known_failures: str | None = None

    # Tensors.
    dims: Words = ()
    in_place: bool = False
    shape: Words = ()
    shape1: Words = ()
    shape2: Words = ()
    shape3: Words = ()
    map: Words = ()
    map1: Words = ()
    map2: Words = ()
    map3: Words = ()
    tiles: int = 0
    enable_optimisations: bool = True
    enable_expression_optimisations: bool = True
    fuse: bool = False
    print_codelet: bool = False
    popnn_non_linearity: bool = False

    # Batches.
    path: Words = ()
    verbose: bool = False
    keep_going: bool = False

    # Scans, which take paths too.
    match: Words = ()
    compile_commands: str | None = None
    save: str | None = None
    dry_run: bool = False

    # Sharing the work.
    jobs: int | None = None
    shard: Shard = WHOLE
    scheduler: str | None = None

    # Output.
    quiet: bool = False
    report: bool = False
    trace: bool = False
    print: bool = False
    print_buffers: bool = False
    json: str | None = None
    junit: str | None = None
    markdown: str | None = None
    html: str | None = None

    @property
    def reduces(self) -> bool:
        """Returns whether it asks for reductions, in either spelling."""
        return bool(self.reduce) or self.family == "reduce"

    @property
    def backend_of_files(self) -> Backend:
        """Returns the backend that would run a kernel of the user's."""
        if self.imports or self.functions:
            return PYTHON_CALLS
        return backend_for(self.codelet, is_native=self.backend == "native", has_call=self.call is not None)

    @property
    def scans_python(self) -> bool:
        """Returns whether a scan is of modules, and not of C and C++."""
        return bool(self.imports) or any(map(PYTHON_CALLS.recognises, self.path))

    @property
    def target_name(self) -> str:
        """Returns its one target, if it has any. `resolve/targets.py` makes such a request for each."""
        return self.target[0] if self.target else ""

    def value_of(self, flag: str) -> Any:
        return getattr(self, field_of(flag))

    def has(self, flag: str) -> bool:
        """Returns whether the field of this flag differs from its default."""
        return bool(self.value_of(flag) != getattr(Request, field_of(flag)))

    @property
    def own_shard(self) -> Shard:
        """Each file of a batch starts at another shard, or small files would all go to the first."""
        return self.shard.after(self.place_in_batch)

    @property
    def source_files(self) -> Words:
        """Returns the user's code that the flags name. A header or a library may be a mere name, and not a path."""
        reference_file = (self.reference or "").rpartition(":")[0]
        return tuple(path for path in (*self.codelet, *self.include, *self.link, reference_file) if path)

    def with_metadata(self, fmt: Format) -> Format:
        """Returns the same type; for quarter, in the format and at the scale that were asked for."""
        return replace(QUARTER_LAYOUTS[self.fp8_format], scale=self.fp8_scale) if fmt == QUARTER else fmt

    def repro_flags(self, *flags: str) -> Words:
        """Returns these flags as the user gave them, for a message or for a command that repeats a test."""
        words: list[str] = []
        for argument in self.given:
            flag, _, value = argument.partition("=")
            if flag in flags:
                words += [flag] if value == "true" else [argument] if value[:1] in "-@" else [flag, value]
        return tuple(words)
