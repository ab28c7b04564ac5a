"""Dependent launches, foreign kernels and the registers of roles."""

import math

import tilelang.language as T


def pdl_sync():
    _launch(overlaps_previous=True)
    _op("pdl_sync")


@T.macro
def _call_in(launch, name):
    with launch:
        T.call_extern("handle", name, *_parameters())


def CUDASourceCodeKernel(*blocks, threads=None, source_code_or_path, entry_name="main_kernel", cluster_dims=None, prelude=None):
    source = source_code_or_path if "__global__" in source_code_or_path else _read(source_code_or_path)
    if entry_name not in source:
        raise ValueError(f"the source has no kernel named '{entry_name}'; give its name as entry_name")
    if isinstance(threads, (list, tuple)) and math.prod(threads) != threads[0]:
        raise ValueError("the threads of T.CUDASourceCodeKernel must lie along x alone")
    # The foreign kernel becomes a function that ours calls.
    function = source.replace("__global__", "__device__").replace("__launch_bounds__", "TL_IGNORED")
    prelude = f"{prelude or ''}\n#define TL_IGNORED(...)\n{function}"
    if cluster_dims is None:
        _call_in(T.Kernel(*blocks, threads=threads, prelude=prelude), entry_name)
    else:
        _call_in(T.ClusterKernel(*blocks, cluster_dims=cluster_dims, threads=threads, prelude=prelude), entry_name)


def set_max_nreg(reg_count, is_inc):
    if not isinstance(reg_count, int) or reg_count % 8 != 0 or not 24 <= reg_count <= 256:
        raise ValueError(f"a register count must be a multiple of 8 from 24 to 256, not {reg_count}")
    _op("set_max_nreg", reg_count, int(is_inc))


def inc_max_nreg(reg_count):
    set_max_nreg(reg_count, True)


def dec_max_nreg(reg_count):
    set_max_nreg(reg_count, False)


def shuffle_elect(thread_extent):
    thread = _launch().thread
    return (thread % thread_extent if thread_extent else thread) == 0
