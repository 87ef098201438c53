"""What the learners' and the evaluator's hot loops are built from. Nothing here knows of trees."""

from rulecraft.kernels.compiling import inlined, kernel, lean_kernel, subkernel

__all__ = ["inlined", "kernel", "lean_kernel", "subkernel"]
