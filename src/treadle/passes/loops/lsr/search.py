"""Picks one option for each group, by a beam search: its time is linear in the number of options."""

from __future__ import annotations

from typing import Final

from treadle.passes.loops.lsr.costs import GPU_MARGIN, Option

_BEAM: Final = 16


class Choice:
    """Options for the first few groups, the last of them `option`, and the sum of what they need."""

    __slots__ = ("before", "needs", "option", "price", "registers")

    def __init__(self, before: Choice | None, option: Option) -> None:
        self.before = before
        self.option = option
        self.needs: int = 0 if before is None else before.needs
        self.price: int = 0 if before is None else before.price
        self.registers: int = 0 if before is None else before.registers
        for need in option.needs:
            if not self.needs & need.bit:
                self.needs |= need.bit
                self.price += need.price
                self.registers += need.registers


def choose(options: list[list[Option]], is_gpu: bool) -> list[Option] | None:
    """The cheapest options that were found, or None if the first of each, the code as it stands, is as good.

    On a GPU, registers decide how many threads run at once, so no choice may take more of them.
    """
    nothing = original = Choice(None, Option(None))
    for each in options:
        original = Choice(original, each[0])
    beam, goal = [nothing], original.price - (GPU_MARGIN if is_gpu else 1)
    for each in options:
        grown: list[Choice] = []
        for before in beam:
            for option in each:
                choice = Choice(before, option)
                if choice.price <= goal and not (is_gpu and choice.registers > original.registers):
                    grown.append(choice)
        beam = _best(grown)
    if not beam:
        return None
    chosen: list[Option] = []
    at: Choice | None = beam[0]
    while at is not None and at is not nothing:
        chosen.append(at.option)
        at = at.before
    return chosen[::-1]


def _best(choices: list[Choice]) -> list[Choice]:
    choices.sort(key=lambda choice: choice.price)
    distinct: dict[int, Choice] = {}
    for choice in choices:
        distinct.setdefault(choice.needs, choice)
        if len(distinct) == _BEAM:
            break
    return list(distinct.values())
