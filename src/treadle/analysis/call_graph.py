"""Which definitions call which, directly."""

from __future__ import annotations

from treadle.ir.module import Function, Module, called_function


class CallGraph:
    """`order` has each definition after those that it calls, unless they call it back: those are `recursive`."""

    def __init__(self, module: Module) -> None:
        self.callees: dict[Function, list[Function]] = {function: [] for function in module.definitions()}
        for callee in self.callees:
            for user in callee.users():
                if called_function(user) is callee:
                    self.callees[user.block.function].append(callee)
        self.order: list[Function] = []
        self.recursive: set[Function] = set()
        self._numbers: dict[Function, int] = {}
        for function in self.callees:
            if function not in self._numbers:
                self._search(function)

    def with_callers(self, functions: set[Function]) -> set[Function]:
        """These, and those that lead to one of them by calls that are not recursive."""
        found = functions.copy()
        for function in self.order:
            if not found.isdisjoint(self.callees[function]):
                found.add(function)
        return found

    def _search(self, root: Function) -> None:
        """Gabow's path-based search for strongly connected components. A finished function's number is -1."""
        numbers = self._numbers
        numbers[root] = 0
        unfinished, boundaries = [root], [0]
        path, positions = [root], [0]
        while path:
            function, position = path[-1], positions[-1]
            if position == len(self.callees[function]):
                path.pop()
                positions.pop()
                if boundaries[-1] == numbers[function]:
                    self._finish(unfinished[boundaries[-1] :])
                    del unfinished[boundaries.pop() :]
                continue
            positions[-1] += 1
            callee = self.callees[function][position]
            if callee not in numbers:
                numbers[callee] = len(unfinished)
                boundaries.append(len(unfinished))
                unfinished.append(callee)
                path.append(callee)
                positions.append(0)
            elif numbers[callee] >= 0:
                while boundaries[-1] > numbers[callee]:
                    boundaries.pop()

    def _finish(self, component: list[Function]) -> None:
        if len(component) > 1 or component[0] in self.callees[component[0]]:
            self.recursive.update(component)
        for function in reversed(component):
            self._numbers[function] = -1
            self.order.append(function)
