"""What the learners' and the evaluator's hot loops are built from. Nothing here knows of trees.

A kernel is a function that numba compiles. Python allocates the arrays, checks the input and calls
it; the kernel only loops, without the GIL, and trusts every index that it is given.

    compiling, cache   the decorators, and the machine code kept between runs
    memory             record types and aligned arrays
    pointers           a contiguous array as a bare pointer, which is cheaper to index and to pass
    vectors, gathers   eight int64 or float64 lanes at a time; arrays need room to be read past
                       their last item, up to a whole vector
    intrinsics         single machine operations: prefetch, bit casts and atomics
    team               threads that share a kernel's steps through a board of int64 counters
"""

from rulecraft.kernels.compiling import inlined, kernel, lean_kernel, subkernel

__all__ = ["inlined", "kernel", "lean_kernel", "subkernel"]
