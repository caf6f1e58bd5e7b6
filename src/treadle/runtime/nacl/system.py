"""The calls of the C library that Python lacks. Layouts are those of x86-64 Linux."""

from __future__ import annotations

import ctypes
import mmap
import os
import signal
import struct
from _ctypes import CFuncPtr
from ctypes import c_int, c_long, c_size_t, c_void_p

PROT_NONE = 0
MAP_FIXED = 0x10
MAP_NORESERVE = 0x4000
ANONYMOUS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE

_SA_SIGINFO, _SA_ONSTACK = 4, 0x8000000
_PR_SET_PDEATHSIG = 1
_PTHREAD_CREATE_DETACHED = 1

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.argtypes, _libc.mmap.restype = [c_void_p, c_size_t, c_int, c_int, c_int, c_long], c_long
_libc.mprotect.argtypes = [c_void_p, c_size_t, c_int]


def _checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def address_of(function: CFuncPtr) -> int:
    return ctypes.cast(function, c_void_p).value or 0


def c_function(name: str) -> int:
    """The address of a function of the C library, or of its math library, which Python has loaded."""
    return address_of(_libc[name])


def map_memory(address: int, size: int, protection: int, flags: int, descriptor: int = -1, offset: int = 0) -> int:
    return _checked(_libc.mmap(address, size, protection, flags, descriptor, offset))


def protect(address: int, size: int, protection: int) -> None:
    _checked(_libc.mprotect(address, size, protection))


def buffer_address(buffer: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def handle_signal(number: int, handler: int) -> None:
    """Has the native function at this address handle a signal, on the thread's alternate stack."""
    _checked(_libc.sigaction(number, struct.pack("Q128xi12x", handler, _SA_SIGINFO | _SA_ONSTACK), None))


def use_signal_stack(stack: mmap.mmap) -> None:
    _checked(_libc.sigaltstack(struct.pack("Qi4xQ", buffer_address(stack), 0, len(stack)), None))


def die_with_parent() -> None:
    _checked(_libc.prctl(_PR_SET_PDEATHSIG, c_long(signal.SIGKILL)))


def start_thread(routine: int, argument: int, stack_size: int, guard_size: int) -> None:
    """Unlike Python's own, this thread has a guard that no frame of the interpreter can step over."""
    attributes, thread = ctypes.create_string_buffer(128), c_void_p()
    _libc.pthread_attr_init(attributes)
    _libc.pthread_attr_setdetachstate(attributes, _PTHREAD_CREATE_DETACHED)
    _libc.pthread_attr_setstacksize(attributes, c_size_t(stack_size))
    _libc.pthread_attr_setguardsize(attributes, c_size_t(guard_size))
    error = _libc.pthread_create(ctypes.byref(thread), attributes, c_void_p(routine), c_void_p(argument))
    _libc.pthread_attr_destroy(attributes)
    if error:
        raise failure(error)


def failure(number: int) -> OSError:
    """What a host call raises to return this errno."""
    return OSError(number, os.strerror(number))
