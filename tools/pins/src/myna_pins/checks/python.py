"""Reads Python: repeated dictionary keys, enums and dead branches."""

import ast
import warnings
from collections.abc import Iterator

from . import facts
from .facts import Condition, Defect, Facts, Member


def read_python(source: bytes) -> Facts:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        return Facts([Defect("syntax", "", line, f"the file does not parse: {error.args[0]}")])
    except (RecursionError, MemoryError):
        return Facts()

    found = Facts()
    continuations: set[ast.If] = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Dict):
            keys = [(ast.unparse(key), key.lineno) for key in node.keys if key and _is_pure(key)]
            found.defects += facts.duplicates("duplicate_key", "the key", keys)
        elif isinstance(node, ast.ClassDef) and _is_enum(node):
            found.defects += _enum_defects(node)
        elif isinstance(node, ast.If) and node not in continuations:
            chain = list(_chain(node))
            continuations.update(chain)
            found.defects += facts.unreachable_branches(
                Condition(link.lineno, frozenset(_terms(link.test) or ())) for link in chain
            )
    return found


def _is_pure(expression: ast.expr) -> bool:
    effects = (ast.Call, ast.NamedExpr, ast.Await, ast.Yield)
    return not any(isinstance(node, effects) for node in ast.walk(expression))


def _is_enum(definition: ast.ClassDef) -> bool:
    return any(ast.unparse(base).endswith(("Enum", "Flag")) for base in definition.bases)


def _enum_defects(enum: ast.ClassDef) -> Iterator[Defect]:
    members = []
    for statement in enum.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if not name.startswith("_"):
                literal = _literal(value)
                members.append(Member(name, statement.lineno, literal, literal is not None))
    yield from facts.duplicate_ids(enum.name, members)
    if members and facts.counts_members(members[-1].name, members[:-1]):
        yield from facts.low_count(members[-1], members[:-1])


def _literal(expression: ast.expr) -> object:
    match expression:
        case ast.Constant(value=int() | str() | bytes() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value))):
            return -value
    return None


def _chain(link: ast.If) -> Iterator[ast.If]:
    yield link
    while len(link.orelse) == 1 and isinstance(link.orelse[0], ast.If):
        link = link.orelse[0]
        yield link


def _terms(test: ast.expr) -> set[tuple[str, str]] | None:
    match test:
        case ast.BoolOp(op=ast.Or(), values=values):
            parts = [_terms(value) for value in values]
            return {term for part in parts for term in part or ()} if all(parts) else None
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]) if _is_pure(test):
            for variable, constant in ((left, right), (right, left)):
                if _is_constant(constant):
                    return {(ast.unparse(variable), ast.unparse(constant))}
    return None


def _is_constant(expression: ast.expr) -> bool:
    match expression:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name.isupper()
    return _literal(expression) is not None
