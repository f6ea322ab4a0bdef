"""wasmtime, through its C API (wasmtime.h), from the library that its Python package installs.

That package's own classes lack three things: Winch, which compiles thirty times as fast as
Cranelift; linear memories that the host owns; and a call that takes a microsecond. Importing them
also takes longer than most guests run.
"""

import ctypes
import mmap
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_bool, c_char_p, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from systemorph.sw.processes.signals import signals_deferred

_CRANELIFT, _WINCH, _NO_OPTIMISATION, _SINGLE_PASS = 1, 2, 0, 1
_FUNCTIONS = {
    "wasm_config_new": (),
    "wasm_engine_new_with_config": (c_void_p,),
    "wasmtime_config_strategy_set": (c_void_p, ctypes.c_uint8),
    "wasmtime_config_cranelift_opt_level_set": (c_void_p, ctypes.c_uint8),
    "wasmtime_config_cranelift_regalloc_algorithm_set": (c_void_p, ctypes.c_uint8),
    "wasmtime_config_parallel_compilation_set": (c_void_p, c_bool),
    "wasmtime_config_native_unwind_info_set": (c_void_p, c_bool),
    "wasmtime_config_memory_init_cow_set": (c_void_p, c_bool),
    "wasmtime_config_macos_use_mach_ports_set": (c_void_p, c_bool),
    "wasmtime_config_host_memory_creator_set": (c_void_p, c_void_p),
    "wasmtime_store_new": (c_void_p, c_void_p, c_void_p),
    "wasmtime_store_context": (c_void_p,),
    "wasmtime_store_delete": (c_void_p,),
    "wasmtime_module_new": (c_void_p, c_char_p, c_size_t, c_void_p),
    "wasmtime_module_delete": (c_void_p,),
    "wasmtime_instance_new": (c_void_p, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "wasmtime_instance_export_get": (c_void_p, c_void_p, c_char_p, c_size_t, c_void_p),
    "wasmtime_func_call_unchecked": (c_void_p, c_void_p, c_void_p, c_size_t, c_void_p),
    "wasmtime_error_message": (c_void_p, c_void_p),
    "wasm_trap_message": (c_void_p, c_void_p),
}

_Handle = ctypes.c_uint64 * 8  # room for an instance or an export, which are opaque
_EXPORTED_ITEM = 8  # its offset in an export, after the kind
_GetMemory = CFUNCTYPE(c_void_p, c_void_p, POINTER(c_size_t), POINTER(c_size_t))


class _Text(Structure):
    _fields_ = (("size", c_size_t), ("data", c_void_p))


class _LinearMemory(Structure):
    _fields_ = (("env", c_void_p), ("get", _GetMemory), ("grow", c_void_p), ("finalize", c_void_p))


_NewMemory = CFUNCTYPE(c_void_p, c_void_p, c_void_p, *[c_size_t] * 4, POINTER(_LinearMemory))


class _MemoryCreator(Structure):
    _fields_ = (("env", c_void_p), ("new", _NewMemory), ("finalize", c_void_p))


class _Instantiation(threading.local):
    """The memories that the module now being instantiated is yet to ask for."""

    memories: Iterator[_Text]


_instantiation = _Instantiation()


def _get_memory(
    span: int, size: "ctypes._Pointer[c_size_t]", most: "ctypes._Pointer[c_size_t]"
) -> int:
    memory = _Text.from_address(span)
    size[0] = most[0] = memory.size
    return int(memory.data)


def _new_memory(*arguments: "ctypes._Pointer[_LinearMemory]") -> None:
    arguments[-1][0] = _LinearMemory(ctypes.addressof(next(_instantiation.memories)), _GET_MEMORY)


_GET_MEMORY, _NEW_MEMORY = _GetMemory(_get_memory), _NewMemory(_new_memory)


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("wasmtime")
    assert package and package.origin
    library = ctypes.CDLL(str(next(Path(package.origin).parent.glob("*/_libwasmtime.*"))))
    for name, arguments in _FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = c_void_p, arguments
    return library


@cache
def _engine(optimises: bool) -> int:
    library = _library()
    config = library.wasm_config_new()
    library.wasmtime_config_strategy_set(config, _CRANELIFT if optimises else _WINCH)
    # All of Cranelift's gain is from allocating registers. Beside Winch it only makes trampolines.
    library.wasmtime_config_cranelift_opt_level_set(config, _NO_OPTIMISATION)
    if not optimises:
        library.wasmtime_config_cranelift_regalloc_algorithm_set(config, _SINGLE_PASS)
    # Threads and Mach ports do not survive a fork.
    library.wasmtime_config_parallel_compilation_set(config, False)
    library.wasmtime_config_macos_use_mach_ports_set(config, False)
    library.wasmtime_config_native_unwind_info_set(config, False)
    library.wasmtime_config_memory_init_cow_set(config, False)
    creator = _MemoryCreator(new=_NEW_MEMORY)
    library.wasmtime_config_host_memory_creator_set(config, byref(creator))
    return int(library.wasm_engine_new_with_config(config))


def _check(error: int | None, trap: int | None = None) -> None:
    """Either is a fault in the translator, never in the guest."""
    if error or trap:
        library, text = _library(), _Text()
        describe = library.wasmtime_error_message if error else library.wasm_trap_message
        describe(error or trap, byref(text))
        raise RuntimeError(f"wasmtime: {ctypes.string_at(text.data, text.size).decode()}")


class Store:
    """Modules that share `memories` and one table. Their code is freed only with the store.

    Each module declares the memories as its own, which is quicker to access than an import. They
    have no guard pages, so the code must keep within them. The first module exports the function
    `run` and the table `units`, and every later one imports the table.
    """

    def __init__(self, memories: Sequence[mmap.mmap], first_module: bytes, optimises: bool) -> None:
        library = _library()
        self.optimises = optimises
        self._buffers = [ctypes.c_char.from_buffer(memory) for memory in memories]
        self._memories = [
            _Text(len(memory), ctypes.addressof(buffer))
            for memory, buffer in zip(memories, self._buffers, strict=True)
        ]
        store = library.wasmtime_store_new(_engine(optimises), None, None)
        weakref.finalize(self, library.wasmtime_store_delete, store).atexit = False
        self._context = c_void_p(library.wasmtime_store_context(store))
        self._trap = c_void_p()
        instance = self._instantiate(first_module, None)
        self._table, function = _Handle(), _Handle()
        for name, export in (b"units", self._table), (b"run", function):
            library.wasmtime_instance_export_get(self._context, instance, name, len(name), export)
        self._call: Callable[..., int | None] = library.wasmtime_func_call_unchecked
        self._arguments = (
            *(self._context, byref(function, _EXPORTED_ITEM)),
            *(_Handle(), c_size_t(0), byref(self._trap)),
        )

    def add(self, module: bytes) -> None:
        self._instantiate(module, self._table)

    def run(self) -> None:
        if (error := self._call(*self._arguments)) or self._trap:
            _check(error, self._trap.value)

    def _instantiate(self, code: bytes, table: object) -> object:
        library, module, instance = _library(), c_void_p(), _Handle()
        engine = _engine(self.optimises)
        _check(library.wasmtime_module_new(engine, code, len(code), byref(module)))
        _instantiation.memories = iter(self._memories)
        with signals_deferred():  # an exception in a callback would give it a wild memory
            error = library.wasmtime_instance_new(
                self._context, module, table, table is not None, instance, byref(self._trap)
            )
        library.wasmtime_module_delete(module)
        _check(error, self._trap.value)
        return instance
