"""A module that the kernels import. Editing it rebuilds the kernel that uses it."""

import tilelang.language as T


def leaky_relu(x, slope):
    return T.if_then_else(x > 0, x, x * slope)
