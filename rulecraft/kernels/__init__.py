"""What the learners' and the evaluator's hot loops are built from. Nothing here knows of trees."""

from rulecraft.kernels.compiling import inlined, kernel, lean_kernel, subkernel
from rulecraft.kernels.threads import parallel_map, thread_count

__all__ = ["inlined", "kernel", "lean_kernel", "parallel_map", "subkernel", "thread_count"]
