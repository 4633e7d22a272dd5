"""Reads C and C++: dead branches, repeated case labels and map keys, and enums."""

import re
from collections.abc import Iterator
from functools import cache

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from ..syntax import line_of, parts_of, text_of, walk
from . import cpp_enums, facts
from .facts import Condition, Defect, Facts

SUFFIXES = (
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".cu",
    ".cuh",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".inl",
    ".metal",
)

_PATTERNS = {
    "constant": """
        [(preproc_def name: (_) @name value: (_) @value)
         (declaration (type_qualifier) declarator:
           (init_declarator declarator: (identifier) @name value: (number_literal) @value))]""",
    "enum": "(enum_specifier body: (_)) @node",
    "assertion": """
        [(static_assert_declaration condition: (binary_expression) @condition)
         (call_expression function: (identifier) @name (#eq? @name "_Static_assert")
           arguments: (argument_list . (binary_expression) @condition))] @node""",
    "table": """
        (init_declarator declarator: [
            (array_declarator declarator: (identifier) @name size: (_) @size)
            (pointer_declarator declarator:
              (array_declarator declarator: (identifier) @name size: (_) @size))]
          value: (initializer_list) @values)""",
    "map": """
        (declaration type: (_) @type declarator:
          (init_declarator value: (initializer_list) @values))""",
    "switch": "(switch_statement body: (_) @node)",
    "chain": "(if_statement alternative: (else_clause (if_statement))) @node",
}
_MAP_TYPE = re.compile(r"(::)?(std::)?(unordered_)?map\s*<")
_CONSTANT_NAME = re.compile(r"[A-Z][A-Z0-9_]+|k[A-Z]\w*")
_DIRECTIVE = re.compile(r"^\s*#\s*(if|el)", re.MULTILINE)
_EFFECTS = ("call_expression", "update_expression", "assignment_expression")


@cache
def _grammar() -> tuple[Language, Query]:
    language = Language(tree_sitter_cpp.language())
    return language, Query(language, "\n".join(_PATTERNS.values()))


def read_cpp(source: bytes) -> Facts:
    language, query = _grammar()
    matches = QueryCursor(query).matches(Parser(language).parse(source).root_node)
    kinds = list(_PATTERNS)
    found = Facts()
    for index, captures in sorted(matches, key=lambda match: match[0]):
        part = {name: nodes[0] for name, nodes in captures.items()}
        match kinds[index]:
            case "constant":
                cpp_enums.read_constant(part["name"], part["value"], found)
            case "enum":
                cpp_enums.read_enum(part["node"], found)
            case "assertion":
                cpp_enums.read_assertion(part["node"], part["condition"], found)
            case "table":
                cpp_enums.read_table(part["name"], part["size"], part["values"], found)
            case "map":
                found.defects += _repeated_keys(part["type"], part["values"])
            case "switch":
                found.defects += _repeated_labels(part["node"])
            case "chain":
                found.defects += facts.unreachable_branches(_chain(part["node"]))
    return found


def _is_tangled(node: Node) -> bool:
    """Whether conditionals cut across the syntax, so that its parts may never meet in one build."""
    return node.has_error and _DIRECTIVE.search(text_of(node)) is not None


def _repeated_keys(type_name: Node, values: Node) -> Iterator[Defect]:
    if _MAP_TYPE.match(text_of(type_name)) and not _is_tangled(values):
        pairs = [parts_of(entry) for entry in parts_of(values) if entry.type == "initializer_list"]
        keys = [(_constant(pair[0]), line_of(pair[0])) for pair in pairs if len(pair) == 2]
        yield from facts.duplicates("duplicate_key", "the key", [key for key in keys if key[0]])


def _repeated_labels(body: Node) -> Iterator[Defect]:
    if not _is_tangled(body):
        labels = []
        for case in parts_of(body):
            if case.type == "case_statement":
                value = case.child_by_field_name("value")
                label = _constant(value) or text_of(value) if value else "default"
                labels.append((label, line_of(case)))
        yield from facts.duplicates("duplicate_case", "the label", labels)


def _chain(first: Node) -> Iterator[Condition]:
    is_head = first.parent is None or first.parent.type != "else_clause"
    link: Node | None = first if is_head and not _is_tangled(first) else None
    while link is not None and link.type == "if_statement":
        condition = link.child_by_field_name("condition")
        terms = _terms(condition) if condition and not condition.has_error else None
        yield Condition(line_of(link), frozenset(terms or ()))
        alternative = link.child_by_field_name("alternative")
        link = next(iter(parts_of(alternative)), None) if alternative else None


def _terms(condition: Node) -> set[tuple[str, str]] | None:
    terms = set()
    pending = [condition]
    while pending:
        node = pending.pop()
        parts, operator = parts_of(node), text_of(node.child_by_field_name("operator"))
        is_group = node.type in ("condition_clause", "parenthesized_expression") and len(parts) == 1
        if is_group or operator in ("||", "or"):
            pending += parts
        elif operator == "==" and (term := _term(*parts)):
            terms.add(term)
        else:
            return None
    return terms


def _term(left: Node, right: Node) -> tuple[str, str] | None:
    for variable, constant in ((left, right), (right, left)):
        if _constant(constant) and not any(node.type in _EFFECTS for node in walk(variable)):
            return "".join(text_of(variable).split()), _constant(constant)
    return None


def _constant(node: Node) -> str:
    """A spelling that equal constants share; empty for anything that may vary."""
    text = text_of(node)
    if node.type == "number_literal":
        value = cpp_enums.integer_of(text)
        return text if value is None else str(value)
    is_literal = node.type in ("string_literal", "char_literal", "qualified_identifier")
    return text if is_literal or _CONSTANT_NAME.fullmatch(text) else ""
