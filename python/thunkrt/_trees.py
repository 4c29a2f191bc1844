"""Trees of arguments and results."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

from ._errors import ArgumentError


def is_tree(value: Any, path: str) -> bool:
    """Whether a value is for a whole parameter, whose first leaf has this path. A list may also be that leaf's elements."""
    if type(value) in (list, tuple):
        return path.startswith("[") and path[1:2].isdecimal()
    return not (isinstance(value, numbers.Number) or hasattr(value, "__array__"))


def leaf(tree: Any, path: Sequence[str], name: str) -> Any:
    """Follows keys, positions and fields. A flat mapping, such as a checkpoint, may have the rest of the path as a key."""
    for depth, part in enumerate(path):
        if isinstance(tree, Mapping):
            for rest in ".".join(path[depth:]), "/".join(path[depth:]):
                if rest in tree:
                    return tree[rest]
            keys = [key for key in (part, int(part) if part.isdecimal() else part) if key in tree]
            if keys:
                tree = tree[keys[0]]
                continue
        elif isinstance(tree, (list, tuple)) and part.isdecimal():
            if int(part) < len(tree):
                tree = tree[int(part)]
                continue
        elif not hasattr(tree, "__array__") and hasattr(tree, part):
            tree = getattr(tree, part)
            continue
        raise ArgumentError(f"there is no value for {name}: the {type(tree).__name__} that is given has no `{part}`")
    return tree


def nest(leaves: Sequence[tuple[Sequence[str], Any]]) -> Any:
    """Dictionaries within dictionaries that have each value at its path, or the one value that has none."""
    tree: dict[Any, Any] = {}
    for path, value in leaves:
        if not path:
            return value
        *parents, last = [int(part) if part.isdecimal() else part for part in path]
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = value
    return tree


class _Names(Protocol):
    def all(self) -> list[str | None]: ...

    def tree(self, key: str) -> list[tuple[int, list[str]]]: ...


class Results(tuple[Any, ...]):
    """The results of a call, in order. A name, as a key or an attribute, gives one of them or a tree of them."""

    __slots__ = ()
    _names: ClassVar[_Names]

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        return nest([(path, self[index]) for index, path in self._names.tree(key)])

    def __getattr__(self, name: str) -> Any:
        if name == "_names":
            raise AttributeError("only the results of a call have names")
        try:
            return self[name]
        except ArgumentError as error:
            raise AttributeError(str(error)) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in self._names.all() if name and name.isidentifier())]

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" if name else repr(value) for name, value in zip(self._names.all(), self))
        return f"Results({', '.join(shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """The names belong to a program of this process, so a pickle or a copy is a plain tuple."""
        return tuple, (tuple(self),)


def results_class(names: _Names) -> type[Results]:
    return type("Results", (Results,), {"__slots__": (), "_names": names})
