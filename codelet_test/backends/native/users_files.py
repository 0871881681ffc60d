"""Tells the user's files from the system's and our own, among those that went into a program."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from codelet_test.backends.common.compiler import Language, Tools, call_compiler
from codelet_test.backends.native.build_spec import BuildSpec, language_of


def users_files(build_spec: BuildSpec, inputs: Sequence[str]) -> list[str]:
    """Returns the user's own inputs. A source or library that was given by its path is one, wherever it lies."""
    named = {os.path.abspath(path) for path in (build_spec.source, *build_spec.links) if path}
    is_cxx = any(language_of(path) == "c++" or "/c++/" in path for path in inputs)
    headers, libraries = _system_folders(build_spec.tools, "c++" if is_cxx else build_spec.language)
    headers |= {Path(__file__).parent.resolve()}

    def is_users(folder: Path) -> bool:
        return folder not in libraries and headers.isdisjoint([folder, *folder.parents])

    return [path for path in inputs if path in named or is_users(Path(path).parent.resolve())]


def _system_folders(tools: Tools, language: Language) -> tuple[frozenset[Path], frozenset[Path]]:
    """Returns where the compiler looks for headers, and for libraries, with no flag."""
    search = call_compiler(tools, language, ["-E", "-v", "-x", language, os.devnull]).partition("#include <...>")[2]
    headers = re.findall(r"(?m)^ (.+)", search.partition("End of search list")[0])
    libraries = "".join(re.findall(r"(?m)^libraries: =(.*)", call_compiler(tools, language, ["-print-search-dirs"])))
    # Clang lists its sanitizers' own data among the headers.
    data = call_compiler(tools, language, ["-print-file-name=share"]).strip()
    return _resolved(headers), _resolved([*libraries.split(":"), data])


def _resolved(folders: Iterable[str]) -> frozenset[Path]:
    return frozenset(Path(folder).resolve() for folder in folders if os.path.isabs(folder))
