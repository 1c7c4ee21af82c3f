"""Holds a Python package to the record of its public names, and of how each is called."""

import argparse
import dataclasses
import enum
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from abi_record import Facts, Subject, Unreadable, hold

Found = Iterator[tuple[str, str]]
Parameter = inspect.Parameter


def describe(parameter: Parameter, position: int) -> str:
    if parameter.kind is Parameter.VAR_KEYWORD:
        return "any keywords"
    if parameter.kind is Parameter.VAR_POSITIONAL:
        return f"any from {position} on"
    place = {
        Parameter.POSITIONAL_ONLY: f"at {position}, unnamed",
        Parameter.POSITIONAL_OR_KEYWORD: f"at {position}",
        Parameter.KEYWORD_ONLY: "keyword",
    }[parameter.kind]
    is_required = parameter.default is Parameter.empty
    return f"{place}, required" if is_required else f"{place}, default {parameter.default!r}"


def read_function(path: str, function: Callable[..., Any], is_static: bool = True) -> Found:
    yield f"function {path}", "static" if is_static else "of an instance"
    parameters = list(inspect.signature(function).parameters.values())
    for position, parameter in enumerate(parameters if is_static else parameters[1:]):
        yield f"parameter {path}.{parameter.name}", describe(parameter, position)


def is_public(name: str, member: object) -> bool:
    """Protocols count, such as __len__ and __dlpack__. How an object is shown does not."""
    is_protocol = name.endswith("__") and inspect.isfunction(member) and name != "__repr__"
    return is_protocol or not name.startswith("_")


def read_class(path: str, kind: type, package: str) -> Found:
    for base in kind.__mro__[1:]:
        if base.__module__ == "builtins" or base.__name__ in sys.modules[package].__all__:
            yield f"class {path}({base.__name__})", f"from {base.__module__.partition('.')[0]}"
    if issubclass(kind, enum.Enum):
        yield from ((f"constant {path}.{member.name}", repr(member.value)) for member in kind)
        return
    if dataclasses.is_dataclass(kind):
        # Only the package makes these, so they may gain fields.
        names = (field.name for field in dataclasses.fields(kind))
        yield from ((f"attribute {path}.{n}", "readable") for n in names if is_public(n, None))
        return
    members: dict[str, object] = {}
    for base in reversed(kind.__mro__):
        if base.__module__.partition(".")[0] == package:
            members |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
    for name, member in members.items():
        if not is_public(name, member):
            continue
        if inspect.isroutine(member):
            is_static = isinstance(member, classmethod | staticmethod)
            yield from read_function(f"{path}.{name}", getattr(kind, name), is_static)
        else:
            yield f"attribute {path}.{name}", "readable"


def read_facts(package: str) -> Facts:
    try:
        module = importlib.import_module(package)
    except ImportError as error:
        raise Unreadable(error) from None
    facts: Facts = {}
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, type):
            facts.update(read_class(name, value, package))
        elif callable(value):
            facts.update(read_function(name, value))
        else:
            facts[f"constant {name}"] = repr(value)
    return facts


def objection_to_adding(key: str, fact: str, old: Facts) -> str | None:
    function = key.split()[1].rpartition(".")[0]
    # A class that had no __init__ was called with nothing.
    was_called = f"function {function}" in old or (
        f"class {function.removesuffix('.__init__')}(object)" in old
    )
    return "older callers do not pass it" if was_called and fact.endswith("required") else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", dest="rewrite")
    parser.add_argument("package")
    parser.add_argument("record", type=Path)
    given = parser.parse_args()
    subject = Subject(given.package, lambda: read_facts(given.package), objection_to_adding)
    return hold(subject, given.record, given.rewrite)


if __name__ == "__main__":
    sys.exit(main())
