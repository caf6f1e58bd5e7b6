"""Finds the kernel that a user means: by its symbol, by that symbol in PTX, or by its name in C++."""

from __future__ import annotations

import re

from treadle.errors import LaunchError
from treadle.formats.table import LLVM_VERSION
from treadle.ir.module import Function, Module
from treadle.targets.nvptx.emit.names import legal_name

_DEMANGLERS = ("llvm-cxxfilt", "c++filt", *(f"llvm-cxxfilt-{number}" for number in range(LLVM_VERSION, 13, -1)))
_UNSPOKEN = r"^void |\(anonymous namespace\)::|\[abi:\w+\]"


def find_kernel(module: Module, name: str | None) -> Function:
    """`name` may be left out if there is only one."""
    kernels = {each.name: each for each in module.functions() if each.is_kernel and not each.is_declaration}
    if name is None and len(kernels) == 1:
        return next(iter(kernels.values()))
    if name in kernels:
        return kernels[name]
    if name is not None and legal_name(name) in kernels:
        name = legal_name(name)
        if clashes := [other for other in kernels if re.fullmatch(rf"{re.escape(name)}\$\d+", other)]:
            raise LaunchError(f"several kernels' names are spelt alike in PTX: give {name} or {' or '.join(clashes)}")
        return kernels[name]
    mangled = [symbol for symbol in kernels if re.fullmatch(r"_Z[\w$]+", symbol, re.ASCII)]
    signatures = _demangled(mangled) if mangled else {}
    found = [] if name is None else _matching(name, signatures)
    if len(found) == 1:
        return kernels[found[0]]
    if found:
        raise LaunchError(f"several kernels are named {name}: give one of{_listed(found, signatures)}")
    problem = "the kernel must be named" if name is None and kernels else f"there is no kernel {name or ''}".strip()
    advice = "; names in C++ need c++filt or llvm-cxxfilt on the PATH" if mangled and not signatures else ""
    listed = _listed(list(kernels), signatures) if signatures else f" {', '.join(kernels) or 'none'}"
    raise LaunchError(f"{problem}: the module has{listed}{advice}")


def _listed(symbols: list[str], signatures: dict[str, str]) -> str:
    return "".join(f"\n  {signatures[each]}, or {each}" if each in signatures else f"\n  {each}" for each in symbols)


def _demangled(symbols: list[str]) -> dict[str, str]:
    """Nothing if no demangler is installed."""
    import shutil

    from treadle.driver.toolkit import run

    tool = next(filter(None, map(shutil.which, _DEMANGLERS)), None)
    if tool is None:
        return {}
    lines = run([tool, "--no-strip-underscore"], given="\n".join(symbols).encode())[1].decode(errors="replace")
    return {symbol: re.sub(_UNSPOKEN, "", line) for symbol, line in zip(symbols, lines.splitlines(), strict=False)}


def _matching(name: str, signatures: dict[str, str]) -> list[str]:
    """A name may leave out the parameters, then the template's arguments, and the namespaces if none is exact."""
    wanted, spellings = _plain(name), {}
    for symbol, signature in signatures.items():
        instance = _without_last(_plain(signature), "()")
        spellings[symbol] = (_plain(signature), instance, _without_last(instance, "<>"))
    exact = [symbol for symbol, forms in spellings.items() if wanted.removeprefix("::") in forms]
    return exact or [symbol for symbol, forms in spellings.items() if any(f.endswith(f"::{wanted}") for f in forms)]


def _plain(name: str) -> str:
    """Without what people and demanglers spell in several ways: spaces, the types of numbers, and `unsigned int`."""
    name = re.sub(r"\((?:unsigned |signed )?(?:char|short)\)(?=-?\d)", "", re.sub(_UNSPOKEN, "", name.strip()))
    name = re.sub(r"\bconst\s+((?:unsigned\s+|long\s+)*[\w:]+)(?=\s*[*&])", r"\1 const", name)
    name = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", re.sub(r"\bunsigned\s+int\b", "unsigned", name))
    return re.sub(r"\s+", "", name)


def _without_last(name: str, brackets: str) -> str:
    """Without the group in these brackets that ends it, if one does."""
    depth = 0
    for at in range(len(name) - 1, -1, -1) if name.endswith(brackets[1]) else ():
        depth += (name[at] == brackets[1]) - (name[at] == brackets[0])
        if depth == 0:
            return name[:at]
    return name
