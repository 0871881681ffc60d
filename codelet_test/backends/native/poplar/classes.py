"""The vertex classes that a source defines, and the one that a user's word means."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from codelet_test.errors import UsageError, unknown_name

_ATTRIBUTES = re.compile(
    r"\[\s*\[.*?\]\s*\]|\b(?:__attribute__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", re.DOTALL
)
_CLASS = re.compile(r"(?:template\s*<(.*)>\s*)?(?:class|struct)\s+(\w+)\s*(<.*>)?\s*(?:final\s*)?:(?!:)(.*)", re.DOTALL)
_PRIMARY_TEMPLATE = re.compile(r"template\s*<(.+)>\s*(?:class|struct)\s+(\w+)\s*(?::(?!:).*)?", re.DOTALL)
# As in `enable_if_t<is_integral<T>{}, int>`, where the braces open no scope.
_EMPTY_INITIALISER = re.compile(r"\{\s*\}(?=\s*[,>)&|])")
_INSTANCE = re.compile(r"template\s+(?:class|struct)\s+([\w:]+)\s*(<.*>)", re.DOTALL)
_ALIAS = re.compile(r"using\s+(?P<name>\w+)\s*=\s*(?P<of>.*)|typedef\s+(?P<type>.*)\b(?P<alias>\w+)", re.DOTALL)
_BASES = ("Vertex", "MultiVertex", "SupervisorVertex", "SupervisorVertexIf")


class VertexType(NamedTuple):
    """A class with all its template arguments, as it is written inside `namespace`."""

    namespace: str
    spelling: str

    def inside(self, code: str) -> str:
        """`code` where it sees the names that the class does, and the class as `ct_vertex`."""
        opening, closing = (f"namespace {self.namespace} {{", "}") if self.namespace else ("", "")
        return f'{opening}\n# 1 "--vertex"\nusing ct_vertex = {self.spelling};\n{code}\n{closing}'


@dataclass
class VertexClass:
    namespace: str
    name: str
    # None for a class that is no template.
    parameters: str | None
    # Its explicit instantiations and specialisations.
    instances: list[VertexType]

    @property
    def full_name(self) -> str:
        return f"{self.namespace}::{self.name}".lstrip(":")


def vertex_classes(code: str) -> list[VertexClass]:
    classes: dict[tuple[str, str], VertexClass] = {}
    known = set(_BASES)
    # For each open brace, the name of its namespace, or None if it is something else's.
    scopes: list[str | None] = []
    # A template may be only declared, or be no vertex, while its specialisations are.
    templates: dict[tuple[str, str], str] = {}
    code = _EMPTY_INITIALISER.sub("()", _ATTRIBUTES.sub(" ", code))
    for head, end in re.findall(r"([^{};]*)([{};])", code):
        head = " ".join(head.split())
        if None not in scopes:
            namespace = "::".join(filter(None, scopes))
            if found := _PRIMARY_TEMPLATE.fullmatch(head):
                templates.setdefault((namespace, found[2]), found[1])
            if end == "{" and (found := _CLASS.fullmatch(head)) and known & set(re.findall(r"\w+", found[4])):
                known.add(found[2])
                key = (namespace, found[2])
                each = classes.setdefault(key, VertexClass(*key, templates.get(key, found[1]), []))
                if found[1] is not None and not found[1].strip():
                    each.instances.append(VertexType(namespace, found[2] + (found[3] or "")))
            elif found := _INSTANCE.fullmatch(head):
                for each in classes.values():
                    if f"::{each.full_name}".endswith(f"::{found[1].lstrip(':')}"):
                        each.instances.append(VertexType(namespace, found[1] + found[2]))
            elif (found := _ALIAS.fullmatch(head)) and known & set(re.findall(r"\w+", found["of"] or found["type"])):
                name = found["name"] or found["alias"]
                known.add(name)
                classes[namespace, name] = VertexClass(namespace, name, None, [])
        if end == "{":
            opened = re.fullmatch(r"(?:inline )?namespace\b ?([\w:]*)|extern", head)
            scopes.append((opened[1] or "") if opened else None)
        elif end == "}" and scopes:
            scopes.pop()
    return list(classes.values())


def class_named(word: str, classes: list[VertexClass]) -> VertexClass:
    """Namespaces may be left out, and letter case matters only between two that it tells apart."""
    name = word.partition("<")[0].strip().lstrip(":")
    matches = (
        [each for each in classes if each.full_name == name]
        or [each for each in classes if f"::{each.full_name}".endswith(f"::{name}")]
        or [each for each in classes if f"::{each.full_name}".lower().endswith(f"::{name.lower()}")]
    )
    if not matches:
        names = [each.full_name if "::" in name else each.name for each in classes]
        raise unknown_name("vertex", name, names, f"The file has {listed(names)}.")
    if len(matches) > 1:
        choices = listed([each.full_name for each in matches])
        raise UsageError(f"the vertex {name!r} is ambiguous: write one of {choices}", word)
    return matches[0]


def type_named(word: str, classes: list[VertexClass], data_type: str) -> VertexType:
    """A template whose only parameter is a type gets `data_type`, unless `word` has arguments."""
    chosen = class_named(word, classes)
    arguments = "".join(word.partition("<")[1:])
    if arguments and chosen.parameters is None:
        raise UsageError(f"{chosen.name} is no template; write {chosen.name!r}, not {word!r}", word)
    if not arguments and chosen.parameters is not None and (required := _required(chosen.parameters)):
        if len(required) > 1 or not re.fullmatch(r"\s*(?:class|typename)\s*\w*\s*", required[0]):
            examples = [_unqualified(each.spelling) for each in chosen.instances]
            fitting = [example for example in examples if re.search(rf"\b{data_type}\b", example)] or examples
            advice = f"such as {fitting[0]!r}" if fitting else f"for <{chosen.parameters}>"
            raise UsageError(f"{chosen.name} is a template; give its arguments, {advice}", word)
        arguments = f"<{data_type}>"
    spelling = chosen.name if chosen.parameters is None else chosen.name + (arguments or "<>")
    # So that ADD can stand for popops::expr::BinaryOpType::ADD.
    alike = [each for each in chosen.instances if _unqualified(each.spelling).lower() == _tidy(spelling).lower()]
    return alike[0] if alike else VertexType(chosen.namespace, spelling)


def listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names if len(names) <= 20 else [*names[:20], "..."])


def _required(parameters: str) -> list[str]:
    """Returns the template parameters that have no default."""
    removed = 1
    while removed:
        parameters, removed = re.subn(r"<[^<>]*>|\([^()]*\)", " ", parameters)
    return [parameter for parameter in parameters.split(",") if "=" not in parameter]


def _tidy(spelling: str) -> str:
    return re.sub(r"\s*([<>,:])\s*", r"\1", " ".join(spelling.split()))


def _unqualified(spelling: str) -> str:
    return re.sub(r"\w*::", "", _tidy(spelling))
