"""Text into cells and numbers, in one pass over its bytes."""

from typing import Any

from mixbound.numerics.jit import Function, kernel


def scanner(function: Function) -> Function:
    """A kernel that allocates nothing. Counting references to the text at every call would double the time."""
    compiled: Any = kernel(function)
    compiled.targetoptions.update(_nrt=False, forceinline=True)
    return compiled
