"""Lazily backed buffers, and views of them that read a word at a byte address."""

import ctypes
import mmap
import struct
import sys

_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # `mmap` names it from Python 3.13


def sparse_buffer(size: int) -> mmap.mmap:
    """Zeros that take host memory only where they are touched."""
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


class _BufferDescription(ctypes.Structure):
    """`Py_buffer`, which is part of the stable ABI from Python 3.11."""

    _fields_ = (
        ("buf", ctypes.c_void_p),
        ("obj", ctypes.c_void_p),
        ("len", ctypes.c_ssize_t),
        ("itemsize", ctypes.c_ssize_t),
        ("readonly", ctypes.c_int),
        ("ndim", ctypes.c_int),
        ("format", ctypes.c_char_p),
        ("shape", ctypes.POINTER(ctypes.c_ssize_t)),
        ("strides", ctypes.POINTER(ctypes.c_ssize_t)),
        ("suboffsets", ctypes.c_void_p),
        ("internal", ctypes.c_void_p),
    )


_view_from_description = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(_BufferDescription))(
    ("PyMemoryView_FromBuffer", ctypes.pythonapi)
)


def byte_addressed_view(buffer: mmap.mmap, item_format: bytes, start: int) -> memoryview:
    """Item n lies at byte `start + n`, which saves translated code a shift and an addition.

    `memoryview.cast` cannot make overlapping items. The caller keeps buffer and format alive.
    """
    item_size = struct.calcsize(item_format)
    count = len(buffer) - start - item_size + 1
    view: memoryview = _view_from_description(
        _BufferDescription(
            buf=ctypes.addressof(ctypes.c_char.from_buffer(buffer, start)),
            len=count * item_size,
            itemsize=item_size,
            ndim=1,
            format=item_format,
            shape=ctypes.pointer(ctypes.c_ssize_t(count)),
            strides=ctypes.pointer(ctypes.c_ssize_t(1)),
        )
    )
    return view
