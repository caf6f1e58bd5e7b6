"""Finds the rules in a source file, and rewrites it so that each reports when it is used.

A rule is each thing that a function or lambda can return, each other arm of a condition, and each row of a table of
PTX's instructions. Functions that give a `bool` hold conditions and no rules. Giving None or refusing is no rule.
"""

import ast
from typing import NamedTuple

REPORT = "_rule_gave"
"""The global that the rewritten code calls, with a rule's number and its result. It must return the result."""


class Rule(NamedTuple):
    file: str
    line: int
    function: str
    text: str


def _is_nothing(node):
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


class Reporter(ast.NodeTransformer):
    """Appends the rules that it visits to `rules`."""

    def __init__(self, file, rules):
        self.file, self.rules, self.function = file, rules, ""

    def _report(self, place, result):
        self.rules.append(Rule(self.file, place.lineno, self.function, ast.unparse(place).partition("\n")[0]))
        call = ast.Call(ast.Name(REPORT, ast.Load()), [ast.Constant(len(self.rules) - 1), result], [])
        return ast.copy_location(call, place)

    def _result(self, node):
        if isinstance(node, ast.IfExp):
            return self.visit(node)
        if _is_nothing(node):
            return node
        call = self._report(node, node)
        call.args[1] = self.visit(node)
        return call

    def _branch(self, body):
        """Its statements, and a report unless it ends by leaving, or with further branches."""
        if not body or isinstance(body[-1], ast.Raise):
            return body
        is_plain = not isinstance(body[-1], ast.Return | ast.Continue | ast.Break | ast.If)
        report = [ast.Expr(self._report(body[-1], ast.Constant(True)))] if is_plain else []
        return [*map(self.visit, body), *report]

    def visit_FunctionDef(self, node):
        if not (node.returns and ast.unparse(node.returns).endswith(("bool", "Error"))):
            outer, self.function = self.function, node.name
            node.body, self.function = [*map(self.visit, node.body)], outer
        return node

    def visit_Return(self, node):
        node.value = self._result(node.value)
        return node

    def visit_Lambda(self, node):
        node.body = self._result(node.body)
        return node

    def visit_IfExp(self, node):
        node.test, node.body, node.orelse = self.visit(node.test), self._result(node.body), self._result(node.orelse)
        return node

    def visit_If(self, node):
        node.test, node.body, node.orelse = self.visit(node.test), self._branch(node.body), self._branch(node.orelse)
        return node

    def visit_Raise(self, node):
        return node

    def visit_Call(self, node):
        if ast.unparse(node.func) == "Lifting" and not isinstance(node.args[-1], ast.Lambda):
            lift = ast.parse("lambda o: report and lift(o)", mode="eval").body
            lift.body.values[0] = self._report(node, ast.Constant(True))
            lift.body.values[1].func, node.args[-1] = self.visit(node.args[-1]), lift
            return node
        return self.generic_visit(node)
