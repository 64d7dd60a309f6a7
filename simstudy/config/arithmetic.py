"""This module parses arithmetic such as `truth: a * b`, which is never run as code."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

LONGEST = 200  # characters
# Python cannot parse names such as lambda, std.error and beta[x1], so each is replaced by a number.
_NAME = re.compile(r"(?<![\w.])[^\W\d][\w.]*(?:\[[^\[\]]*\])?")
_OPERATIONS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


@dataclass(frozen=True)
class Arithmetic:
    """This is a parsed expression of numbers and names. In `tree`, `_0` is the first name."""

    names: tuple[str, ...]
    tree: ast.expr

    def value(self, values: Mapping[str, Any]) -> Any:
        """Evaluate the expression, given a number or an array for each name."""

        def evaluate(node: ast.expr) -> Any:
            if isinstance(node, ast.BinOp):
                return _OPERATIONS[type(node.op)](evaluate(node.left), evaluate(node.right))
            if isinstance(node, ast.UnaryOp):
                return _OPERATIONS[type(node.op)](evaluate(node.operand))
            if isinstance(node, ast.Name):
                return np.asarray(values[self.names[int(node.id[1:])]], float)
            return np.float64(ast.literal_eval(node))

        with np.errstate(all="ignore"):
            return evaluate(self.tree)


def arithmetic_in(text: str) -> Arithmetic | None:
    """Parse the text. The result is None for a lone name, and for anything but + - * / and **."""
    if len(text) > LONGEST:
        return None
    names = tuple(dict.fromkeys(_NAME.findall(text)))
    numbered = _NAME.sub(lambda name: f"_{names.index(name[0])}", text).replace("−", "-")
    try:
        tree = ast.parse(numbered.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return None
    is_valid = all(
        isinstance(node, ast.BinOp | ast.UnaryOp | ast.Name | ast.Load)
        or type(node) in _OPERATIONS
        or (isinstance(node, ast.Constant) and type(node.value) in (int, float))
        for node in ast.walk(tree)
    )
    return Arithmetic(names, tree) if is_valid and not isinstance(tree, ast.Name) else None
