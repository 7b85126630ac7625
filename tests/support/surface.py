"""What a release lets programs import and call, and whether today's code still does.

`tests/released_names.txt` has one line for each public name of the first release:

    module                       a module
    module:NAME                  a constant, a type or another object
    module:name(a, b=, *, c)     a function or class, with its parameters; `=` marks a default
    module:Class.member(self)    a method; without brackets a field, property or attribute
    module:name = origin         imported from another module of the project

`python -m tests.support.surface` prints the lines that no longer hold.
"""

import dis
import inspect
from collections import defaultdict
from importlib import import_module
from inspect import Parameter
from itertools import pairwise
from pathlib import Path

PACKAGES = ("model", "indexer", "service", "ticnn")
RELEASED = Path(__file__).parent.parent / "released_names.txt"


def parameters(function):
    """As in the list, without the brackets. None if it is not a callable with a signature."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    parts = []
    for parameter in signature.parameters.values():
        if parameter.kind is Parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parts):
            parts.append("*")
        stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        # A positional-only parameter's name is nobody's business.
        name = "_" if parameter.kind is Parameter.POSITIONAL_ONLY else parameter.name
        parts.append(stars + name + ("" if parameter.default is Parameter.empty else "="))
    return ", ".join(parts)


def members(cls):
    """The public methods, properties, fields and attributes that the project gives a class."""
    names = set()
    for base in cls.__mro__:
        if base.__module__.partition(".")[0] not in PACKAGES:
            continue
        names |= {*vars(base), *inspect.get_annotations(base)}
        for method in filter(inspect.isfunction, vars(base).values()):
            names |= _assigned_on_self(inspect.unwrap(method))
    protocols = {"__call__", "__enter__", "__exit__", "__iter__", "__len__", "__getitem__"}
    return {name for name in names if not name.startswith("_") or name in protocols}


def _assigned_on_self(method):
    return {
        step.argval
        for before, step in pairwise(dis.get_instructions(method))
        if step.opname == "STORE_ATTR" and "self" in str(before.argval)
    }


def accepts(now, then):
    """Whether every call that fits the parameters `then` also fits `now`."""
    old_positional, old_keywords, old_rest = _split(then)
    positional, keywords, rest = _split(now)
    in_order = len(positional) >= len(old_positional) and all(
        old == new or old[0] == "_" for old, new in zip(old_positional, positional, strict=False)
    )
    named = positional | keywords
    old_named = dict(zip(positional, old_positional.values(), strict=False)) | old_keywords
    return (
        in_order
        and old_rest <= rest
        and all(name in named for name in old_keywords)
        # What is required now must have been required then.
        and all(optional or old_named.get(name) is False for name, optional in named.items())
    )


def _split(listed):
    """Positional and keyword-only names, each with whether it is optional, and the starred."""
    positional = {}
    keywords = {}
    rest = set()
    group = positional
    for place, part in enumerate(filter(None, listed.split(", "))):
        if part.startswith("*"):
            group = keywords
            if part != "*":
                rest.add(part.count("*"))
        else:
            name = part.rstrip("=")
            group[f"_{place}" if name == "_" else name] = part.endswith("=")
    return positional, keywords, rest


def broken(lines):
    """Each line that does not hold, with the reason."""
    by_origin = defaultdict(list)
    for line in lines:
        by_origin[line.partition(":")[0], _top_name(line)].append(line)
    for line in lines:
        path, _, origin = line.partition(" = ")
        # An imported name must still do all that its origin did.
        inherited = by_origin.get(tuple(origin.split(":")), []) if origin else []
        for expected in [path, *(own.replace(origin, path, 1) for own in inherited)]:
            reason = _fault(expected)
            if reason:
                yield f"{expected}: {reason}"
                break


def _top_name(line):
    return line.partition(":")[2].partition("(")[0].partition(".")[0]


def _fault(line):
    path, bracket, listed = line.partition("(")
    module, _, name = path.partition(":")
    name, _, member = name.partition(".")
    try:
        found = import_module(module)
        found = getattr(found, name) if name else found
    except (AttributeError, ImportError) as error:
        missing = getattr(error, "name", None) or PACKAGES[0]
        lacks_an_extra = isinstance(error, ImportError) and missing.split(".")[0] not in PACKAGES
        return None if lacks_an_extra else str(error)
    if member:
        if not hasattr(found, member) and not (inspect.isclass(found) and member in members(found)):
            return "it is gone"
        found = getattr(found, member, None)
    now = parameters(found) if bracket else None
    if bracket and (now is None or not accepts(now, listed.removesuffix(")"))):
        return f"it now takes ({now})"
    return None


if __name__ == "__main__":
    for fault in broken(RELEASED.read_text().splitlines()):
        print(fault)
