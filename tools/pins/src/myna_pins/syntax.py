"""Small conveniences over tree-sitter's nodes."""

from collections.abc import Iterator

from tree_sitter import Node

from .files import decode


def text_of(node: Node | None) -> str:
    return decode(node.text) if node is not None and node.text is not None else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def parts_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(current.named_children)
