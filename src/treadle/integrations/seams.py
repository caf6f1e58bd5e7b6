"""Replaces parts of a front end, all or none, in a way that can be undone."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import inspect
from collections.abc import Iterator
from typing import Any

from treadle.errors import UnsupportedError

_ABSENT = object()


class Seams:
    """The changes to one front end, whose `distribution` is known to work at the versions `known`."""

    def __init__(self, distribution: str, known: str, extra: str) -> None:
        self._distribution = distribution
        self._known = known
        self._extra = extra
        self.undo = contextlib.ExitStack()  # may be given further steps

    def _moved(self, what: str) -> UnsupportedError:
        try:
            found = f"{self._distribution} {importlib.metadata.version(self._distribution)} {what}"
        except importlib.metadata.PackageNotFoundError:
            found = f"{self._distribution} is not installed (treadle's extra '{self._extra}' brings it)"
        return UnsupportedError(f"{found}: the versions known to work are {self._known}")

    def find(self, path: str, parameters: str | None = None) -> Any:
        """What "package.module:Class.member" names. A function must begin with these `parameters`, if given."""
        module, _, members = path.partition(":")
        try:
            found: Any = importlib.import_module(module)
            for name in members.split(".") if members else []:
                found = getattr(found, name)
        except (ImportError, AttributeError) as error:
            raise self._moved(f"has no {path} ({error})") from None
        wanted = [] if parameters is None else parameters.split()
        if wanted and list(inspect.signature(found).parameters)[: len(wanted)] != wanted:
            raise self._moved(f"has other parameters for {path}")
        return found

    def replace(self, path: str, new: object, parameters: str | None = None) -> Any:
        """Sets a member that must exist, and gives what it was."""
        old = self.find(path, parameters)
        module, _, members = path.partition(":")
        owners, _, name = members.rpartition(".")
        owner = self.find(f"{module}:{owners}")
        own = vars(owner).get(name, _ABSENT)  # not what it inherits, and a static method as such
        setattr(owner, name, new)
        if own is _ABSENT:
            self.undo.callback(delattr, owner, name)
        else:
            self.undo.callback(setattr, owner, name, own)
        return old

    @contextlib.contextmanager
    def installing(self) -> Iterator[None]:
        """Replaces any earlier installation. A failure leaves the front end as it was made."""
        self.uninstall()
        try:
            yield
        except BaseException:
            self.uninstall()
            raise

    def uninstall(self) -> None:
        self.undo.close()
