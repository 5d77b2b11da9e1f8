"""Which dotted keys exist, and the nearest right one for a key that does not."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from .problem import Problem
from .settings import SECRET, ChannelSettings, Settings

ANY_NAME = "NAME"
Tree = dict[str, "Tree | FieldInfo"]


def _tree(model: type[BaseModel]) -> Tree:
    tree: Tree = {}
    for name, field in model.model_fields.items():
        kind = field.annotation
        if get_origin(kind) is dict and issubclass(get_args(kind)[1], BaseModel):
            tree[name] = {ANY_NAME: _tree(get_args(kind)[1])}
        elif isinstance(kind, type) and issubclass(kind, BaseModel):
            tree[name] = _tree(kind)
        else:
            tree[name] = field
    return tree


def leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, node in tree.items():
        if isinstance(node, dict):
            yield from leaves(node, f"{prefix}{name}.")
        else:
            yield prefix + name, node


def is_secret(field: FieldInfo) -> bool:
    optional = (getattr(kind, "__metadata__", ()) for kind in get_args(field.annotation))
    return any(SECRET in metadata for metadata in (field.metadata, *optional))


@dataclass(frozen=True)
class Keys:
    channels: Mapping[str, type[ChannelSettings]]
    """Each installed channel's own keys."""

    @property
    def tree(self) -> Tree:
        return {**_tree(Settings), "channels": {name: _tree(model) for name, model in self.channels.items()}}

    def find(self, path: Sequence[str]) -> Tree | FieldInfo:
        node: Tree | FieldInfo = self.tree
        for depth, name in enumerate(path):
            if not isinstance(node, dict):
                raise Problem(f"{'.'.join(path[:depth])} is a value, not a table. Write it as {path[depth - 1]} = ….")
            if name not in node and ANY_NAME not in node:
                nearest = self._nearest(path[:depth], name, node)
                raise Problem(f"There is no setting {'.'.join(path[: depth + 1])}. Did you mean {nearest}?")
            node = node[name if name in node else ANY_NAME]
        return node

    def check(self, table: Mapping[str, Any], path: tuple[str, ...] = ()) -> None:
        for name, value in table.items():
            here = (*path, name)
            if isinstance(self.find(here), dict):
                if not isinstance(value, dict):
                    raise Problem(f"{'.'.join(here)} is a table. Put its keys under [{'.'.join(here)}].")
                self.check(cast("dict[str, Any]", value), here)

    def _nearest(self, parent: Sequence[str], name: str, siblings: Tree) -> str:
        name = name.lower().replace("-", "_")
        # The right key under the wrong heading is as common as a misspelling.
        moved = [key.partition(f".{name}")[0] + f".{name}" for key, _ in leaves(self.tree) if f".{name}." in f"{key}."]
        if moved and not difflib.get_close_matches(name, siblings, cutoff=0.6):
            return moved[0]
        return ".".join([*parent, *difflib.get_close_matches(name, siblings, n=1, cutoff=0)])
