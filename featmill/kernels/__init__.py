"""Calling numba kernels without importing numba.

Importing numba and loading a function from its own cache takes longer than most of our jobs. So a
kernel is compiled to machine code once, in a process of its own, and loaded through llvmlite alone.

A kernel is a `@compiled` function in a module that nothing imports at run time. It takes
C-contiguous arrays, ints, floats and named tuples of those, writes its results into arrays that it
is given, and neither allocates nor raises. It runs without the GIL, so threads give it all cores.
"""
