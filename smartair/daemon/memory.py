"""Giving memory back. Left alone, glibc keeps freed arrays of up to 32 MB, in a heap for each thread."""

import ctypes

TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8  # mallopt's names
_LIBC = ctypes.CDLL(None)


def be_frugal() -> None:
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(MMAP_THRESHOLD, 3_000_000)
        mallopt(TRIM_THRESHOLD, 16_000_000)  # any less, and each leg's planning asks the system for it anew
        mallopt(ARENA_MAX, 1)


def give_back() -> None:
    """The gaps in the heap too."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
