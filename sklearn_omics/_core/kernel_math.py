"""Arithmetic for compiled loops that must vectorise, for kernel modules only."""

from sklearn_omics._core.jit import kernel

# What the compiler may assume, so that it can work on several numbers at once.
FAST_MATH = {"contract", "reassoc", "nnan", "ninf", "nsz", "arcp"}


@kernel(fastmath=FAST_MATH, inline="always")
def decay(value: float) -> float:
    """Return ``exp(-abs(value))`` by a polynomial, which vectorises; exp does not."""
    x = -min(abs(value), 40.0) / 64
    tail = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880 + x / 3628800)))
    y = 1 + x * (
        1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * tail))))
    )
    y *= y
    y *= y
    y *= y
    y *= y
    y *= y
    return y * y
