"""Links one module into another: linkage rules, comdats, appending arrays, named metadata and module flags."""

from __future__ import annotations

from typing import Final

from treadle.errors import LinkError, Place
from treadle.ir import opcodes as op
from treadle.ir.clone import Importer
from treadle.ir.constants import Constant, ConstantInt, as_constant
from treadle.ir.metadata import MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Comdat, GlobalValue, GlobalVariable, Module
from treadle.ir.values import Value

_FLAGS: Final = "llvm.module.flags"
_ERROR: Final = 1  # how two module flags of one name are merged
_REQUIRE: Final = 3
_OVERRIDE: Final = 4
_APPEND: Final = 5
_APPEND_UNIQUE: Final = 6
_MAX: Final = 7
_MIN: Final = 8
_STRENGTHS: Final = {"available_externally": 1, "linkonce": 2, "linkonce_odr": 2, "weak": 3, "weak_odr": 3, "common": 4}
_STRONG: Final = 5


def link(target: Module, source: Module, only_needed: bool = False) -> list[GlobalValue]:
    """Links `source`, which is left unchanged, into `target`, and gives the definitions that were taken.

    With `only_needed`, it takes what `target` declares and what that needs in turn. Otherwise it takes all but the
    discardable definitions that nothing refers to.
    """
    if not target.triple:
        target.triple, target.layout = source.triple, target.layout if target.layout.text else source.layout
    return _Linker(target, source, only_needed).run()


def internalise(definitions: list[GlobalValue]) -> None:
    for value in definitions:
        if value.linkage != "appending" and value.linkage != "private":
            value.linkage, value.comdat = "internal", None
            value.properties.pop("visibility", None)
            value.properties.pop("dll", None)


def _strength(value: GlobalValue) -> int:
    return 0 if value.is_declaration else _STRENGTHS.get(value.linkage, _STRONG)


def _size(value: GlobalValue | None) -> int:
    return value.module.layout.size_of(value.value_type) if isinstance(value, GlobalVariable) else 0


class _Linker(Importer):
    def __init__(self, target: Module, source: Module, only_needed: bool) -> None:
        super().__init__(target)
        self.source = source
        self.only_needed = only_needed
        self._taken: list[GlobalValue] = []
        self._wanted: list[GlobalValue] = []
        self._members: dict[Comdat, list[GlobalValue]] = {}
        self._contested: dict[Comdat, bool] = {}  # the source's comdats that the target has too, and whether they win
        self._is_closed = False

    def run(self) -> list[GlobalValue]:
        target, source = self.target, self.source
        self._settle_comdats()
        if self.only_needed:
            declared = [name for name, value in target.symbols.items() if _strength(value) <= 1]
            roots = [source.symbols[name] for name in declared if name in source.symbols]
        else:
            roots = [value for value in source.globals if not value.is_discardable or value.name in target.symbols]
            target.assembly += source.assembly
        offered = [value for value in roots[::-1] if not value.is_declaration and not value.is_local]
        self._wanted = [value for value in offered if value.linkage != "appending"]
        for root in roots:
            if root.linkage == "appending":
                self._append(root)
        while self._wanted or self.pending:
            while self._wanted:
                self.value(self._wanted.pop())
            self.finish()
        self._is_closed = True
        if self._taken or not self.only_needed:
            self._link_named_metadata()
        return self._taken

    def _failure(self, message: str, value: GlobalValue | None = None) -> LinkError:
        place = None if value is None else value.loc.place()
        return LinkError(message, place or Place(self.source.name or "<input>"))

    def _settle_comdats(self) -> None:
        if not self.source.comdats:
            return
        for value in self.source.globals:
            if value.comdat is not None:
                self._members.setdefault(value.comdat, []).append(value)
        in_use = {value.comdat.name: value.comdat for value in self.target.globals if value.comdat is not None}
        for comdat in self._members:
            rival = in_use.get(comdat.name)
            if rival is None or comdat.selection == rival.selection == "nodeduplicate":
                continue
            selections = {comdat.selection, rival.selection}
            ours, theirs = self.source.symbols.get(comdat.name), self.target.symbols.get(comdat.name)
            must_match = comdat.selection in ("samesize", "exactmatch")
            if (len(selections) > 1 and selections != {"any", "largest"}) or (
                must_match and _size(ours) != _size(theirs)
            ):
                raise self._failure(f"the two comdats named '{comdat.name}' do not match", ours)
            self._contested[comdat] = "largest" in selections and _size(ours) > _size(theirs) and not self.only_needed

    def value(self, old: Value) -> Value:
        found = super().value(old)
        if isinstance(old, GlobalValue) and found.type is not old.type:
            found = self.values[old] = self.target.constants.expression(op.ADDRSPACECAST, old.type, [found])
        return found

    def declare(self, old: GlobalValue) -> GlobalValue:
        target = self.target
        if old.is_local or not old.name:
            return self._take(old, target.free_name(old.name))
        rival = target.symbols.get(old.name)
        if rival is not None and rival.is_local:
            target.rename(rival, target.free_name(old.name))
            rival = None
        if rival is None:
            return self._take(old, old.name)
        winner = rival
        if self._wins(old, rival):
            target.rename(rival, "")
            winner = self._take(old, old.name)
            rival.replace_uses(target.constants.cast_address(winner, rival.type))
            target.remove(rival)
        _merge_properties(winner, old, rival)
        return winner

    def _wins(self, old: GlobalValue, rival: GlobalValue) -> bool:
        ours, theirs = _strength(old), _strength(rival)
        if ours == 0 or theirs <= 1:
            return ours > theirs
        if self.only_needed:
            return False
        if old.comdat is not None and old.comdat in self._contested:
            return self._contested[old.comdat]
        if ours == theirs == _STRONG:
            raise self._failure(f"{old} is defined both here and in {rival.loc.place() or 'the other module'}", old)
        return _size(old) > _size(rival) if old.linkage == rival.linkage == "common" else ours > theirs

    def _take(self, old: GlobalValue, name: str) -> GlobalValue:
        made = self.add_like(old, name)
        if not old.is_declaration:
            self._taken.append(made)
        if old.comdat is not None and self._contested.get(old.comdat, True):
            self._wanted += self._members.pop(old.comdat, [])
        return made

    def _append(self, old: GlobalValue) -> None:
        target, rival = self.target, self.target.symbols.get(old.name)
        if rival is None:
            self._wanted.append(old)
            return
        element = self.type(old.value_type.element)
        if rival.linkage != "appending" or rival.value_type.element is not element or not rival.operands:
            raise self._failure(f"{old} cannot be appended to its namesake, which is of another kind", old)
        members: list[Constant] = []
        for contents in (rival.operands[0], self.value(old.operands[0])):
            members += target.constants.members(as_constant(contents)) or []
        rival.value_type = target.types.array(element, len(members))
        rival.set_operand(0, target.constants.aggregate(rival.value_type, members))
        self.values[old] = rival

    def metadata(self, old: Metadata) -> Metadata:
        """Metadata alone does not bring a global in."""
        if self._is_closed and isinstance(old, MDValue) and old.value is not None and not self._is_linked(old.value):
            deleted = MDValue(self.target.constants.poison(self.type(old.type)))
            deleted.value = None
            return deleted
        return super().metadata(old)

    def _is_linked(self, value: Value) -> bool:
        if value in self.values or not value.tracked:
            return True
        return not isinstance(value, GlobalValue) and all(self._is_linked(operand) for operand in value.operands)

    def _link_named_metadata(self) -> None:
        added: dict[str, list[MDNode]] = {}
        for name, nodes in self.source.named_metadata.items():
            added[name] = [self.node(node) for node in nodes if self._is_about_linked(node)]
        self.finish()
        for name, nodes in added.items():
            own = self.target.named_metadata.setdefault(name, [])
            for node in nodes:
                if name == _FLAGS:
                    self._merge_flag(own, node)
                else:
                    own.append(node)

    def _is_about_linked(self, node: MDNode) -> bool:
        subject = node.value_at(0)
        return subject is None or self._is_linked(subject)

    def _merge_flag(self, flags: list[MDNode], new: MDNode) -> None:
        name, behaviour = new.string_at(1), _number(new, 0)
        for index, flag in enumerate(flags):
            own = _number(flag, 0)
            if flag.string_at(1) != name or _REQUIRE in (own, behaviour):
                continue
            first, second = flag.operands[2], new.operands[2]
            if own != behaviour and _OVERRIDE in (own, behaviour):
                flags[index] = flag if own == _OVERRIDE else new
            elif own in (_APPEND, _APPEND_UNIQUE) and isinstance(first, MDNode) and isinstance(second, MDNode):
                more = [x for x in second.operands if own == _APPEND or not any(_same(x, y) for y in first.operands)]
                flags[index] = MDNode([*flag.operands[:2], MDNode(first.operands + more)])
            elif _MAX in (own, behaviour) or _MIN in (own, behaviour):
                takes_new = (_number(new, 2) > _number(flag, 2)) == (_MAX in (own, behaviour))
                flags[index] = new if takes_new else flag
            elif own in (_ERROR, _OVERRIDE) and not _same(first, second):
                raise self._failure(f"the module flag '{name}' has different values in the two modules")
            return
        flags.append(new)


def _merge_properties(winner: GlobalValue, ours: GlobalValue, theirs: GlobalValue) -> None:
    """What either side assumed of the symbol must still hold."""
    if ours.is_declaration and ours.linkage == "external" and winner.linkage == "extern_weak":
        winner.linkage = "external"
    if isinstance(winner, GlobalVariable):
        winner.align = max(ours.align, theirs.align)
    visibilities = [each.properties["visibility"] for each in (ours, theirs) if "visibility" in each.properties]
    if visibilities:
        winner.properties["visibility"] = min(visibilities)  # hidden, before protected
    unnamed = min(ours.properties.get("unnamed_addr", ""), theirs.properties.get("unnamed_addr", ""))
    winner.properties.pop("unnamed_addr", None)
    if unnamed:
        winner.properties["unnamed_addr"] = unnamed


def _number(node: MDNode, index: int) -> int:
    value = node.value_at(index)
    return value.value if isinstance(value, ConstantInt) else 0


def _same(first: Metadata | None, second: Metadata | None, depth: int = 8) -> bool:
    if isinstance(first, MDNode) and isinstance(second, MDNode) and first is not second and depth:
        pairs = zip(first.operands, second.operands, strict=False)
        return len(first.operands) == len(second.operands) and all(_same(x, y, depth - 1) for x, y in pairs)
    if isinstance(first, MDString) and isinstance(second, MDString):
        return first.text == second.text
    if isinstance(first, MDValue) and isinstance(second, MDValue):
        return first.value is second.value
    return first is second
