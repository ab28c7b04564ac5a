# Made by tools/python/stubs/make from tools/python/stubs/names.txt.

from typing import Any, TypeAlias

from tilec import _dialects, _dtypes, _tracing, _values

def Add(a: Any, b: Any) -> Any:
    """The sum."""

def And(a: Any, *args: Any) -> Any:
    """Whether all the conditions hold."""

def AnyDType(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Assert(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def BaseTileScheduler(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Broadcast(value: Any, lanes: Any) -> Any:
    """A vector with one value in every lane."""

Buffer: Any
"""The type of a contiguous tensor parameter: `T.Tensor(shape, dtype)`."""

def BufferLoad(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Call(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def CallEffectKind(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Cast(dtype: Any, value: Any) -> Any:
    """Converts a value to a dtype."""

def CommReducer(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Div(a: Any, b: Any) -> Any:
    """A quotient, which is truncated for integers."""

def EQ(a: Any, b: Any) -> Any:
    """A comparison."""

def Else() -> Any:
    """A run-time branch, written with `with`."""

def FloatImm(dtype: Any, value: Any) -> Any:
    """A constant of the given dtype."""

def FloorDiv(a: Any, b: Any) -> Any:
    """The quotient, rounded down."""

def FloorMod(a: Any, b: Any) -> Any:
    """The remainder with the divisor's sign."""

def Fragment(shape: Any, forward_fn: Any = ..., forward_thread_fn: Any = ..., replicate: Any = ..., forward_index_fn: Any = ...) -> Any:
    """A layout that gives each element of a fragment its thread and its register."""

FragmentBuffer: Any
"""The type of a macro's buffer parameter."""

def GE(a: Any, b: Any) -> Any:
    """A comparison."""

def GT(a: Any, b: Any) -> Any:
    """A comparison."""

GemmWarpPolicy: TypeAlias = _dialects.GemmWarpPolicy
"""How the warps of a block share the result of a gemm."""

def If(condition: Any) -> Any:
    """A run-time branch, written with `with`."""

def IntImm(dtype: Any, value: Any) -> Any:
    """A constant of the given dtype."""

def IterVar(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def JITFunc(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Kernel(*args: Any, threads: Any = ..., is_cpu: Any = ..., prelude: Any = ..., cluster_dims: Any = ..., name: Any = ...) -> Any:
    """Launches a grid of blocks; `with` gives the block's indices."""

def KernelLaunchFrame(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def LE(a: Any, b: Any) -> Any:
    """A comparison."""

def LT(a: Any, b: Any) -> Any:
    """A comparison."""

def Layout(shape: Any, forward_fn: Any) -> Any:
    """A layout that gives each element of a buffer its place."""

def Let(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

LocalBuffer: Any
"""The type of a macro's buffer parameter."""

def Max(a: Any, *args: Any, b: Any = ...) -> Any:
    """The largest of the values."""

def Min(a: Any, *args: Any, b: Any = ...) -> Any:
    """The least of the values."""

def Mod(a: Any, b: Any) -> Any:
    """The remainder with the dividend's sign."""

def Mul(a: Any, b: Any) -> Any:
    """The product."""

def NE(a: Any, b: Any) -> Any:
    """A comparison."""

def Not(x: Any) -> Any:
    """Whether the condition fails."""

def Or(a: Any, *args: Any) -> Any:
    """Whether any of the conditions holds."""

def Parallel(*args: Any, coalesced_width: Any = ..., loop_layout: Any = ..., prefer_async: Any = ..., annotations: Any = ...) -> Any:
    """A loop nest whose iterations are shared among the block's threads."""

def PartialFragment(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Persistent(domain: Any, wave_size: Any, index: Any, group_size: Any = ..., num_stages: Any = ..., annotations: Any = ...) -> Any:
    """A loop over the tiles of a domain that fall to this block."""

def PersistentTileScheduler(*args: Any, **kwargs: Any) -> Any:
    """The tiles that one persistent worker takes in turn; see docs/blackwell.md."""

def Pipelined(start: Any, stop: Any = ..., num_stages: Any = ..., order: Any = ..., stage: Any = ..., sync: Any = ..., group: Any = ..., annotations: Any = ...) -> Any:
    """A loop whose copies may run `num_stages` iterations ahead."""

PrimExpr: TypeAlias = _values.PrimExpr
"""A scalar that a kernel computes."""

PrimFunc: TypeAlias = _tracing.PrimFunc
"""A traced kernel."""

def ProducerLoad(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Ptr(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Ramp(base: Any, stride: Any, lanes: Any) -> Any:
    """A vector of evenly spaced integers, which may be an index."""

def Range(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Reduce(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

Ref: Any
"""Marks a macro's parameter as one that it may assign to."""

def Select(condition: Any, true_value: Any, false_value: Any) -> Any:
    """One of two values, by a condition."""

def Serial(start: Any, stop: Any = ..., step: Any = ..., annotations: Any = ...) -> Any:
    """A loop that runs in order."""

SharedBuffer: Any
"""The type of a macro's buffer parameter."""

def Shuffle(vectors: Any, indices: Any) -> Any:
    """A vector of the chosen lanes of others."""

def SizeVar(name: Any, dtype: Any = ...) -> Any:
    """A size that is known only at run time."""

StridedTensor: Any
"""The type of a tensor parameter with the given strides."""

def StringImm(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def Sub(a: Any, b: Any) -> Any:
    """The difference."""

def TVMBackendAllocWorkspace(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def TVMBackendFreeWorkspace(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

Tensor: Any
"""The type of a contiguous tensor parameter: `T.Tensor(shape, dtype)`."""

def Then() -> Any:
    """A run-time branch, written with `with`."""

def Unroll(start: Any, stop: Any = ..., step: Any = ..., explicit: Any = ..., unroll_factor: Any = ..., annotations: Any = ...) -> Any:
    """A loop that is written out."""

Var: TypeAlias = _values.Var
"""A variable of a kernel, such as a run-time size."""

def Vectorized(start: Any, stop: Any = ..., annotations: Any = ...) -> Any:
    """A loop whose accesses may become wide ones."""

def WSID(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSInstr(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSOpRef(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSPipeline(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSRole(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSSchedule(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSScope(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSSync(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def WSSyncKind(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def While(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def __cos(x: Any) -> Any:
    """The quick, approximate form of the function."""

def __exp(x: Any) -> Any:
    """The quick, approximate form of the function."""

def __exp10(x: Any) -> Any:
    """The quick, approximate form of the function."""

def __ffs(value: Any) -> Any:
    """The place of the lowest set bit, counted from 1."""

def __fns(mask: Any, base: Any, offset: Any) -> Any:
    """The place of the nth set bit of a mask."""

def __ldg(load_or_buf: Any, index: Any = ...) -> Any:
    """Reads an element through the read-only cache."""

def __log(x: Any) -> Any:
    """The quick, approximate form of the function."""

def __log10(x: Any) -> Any:
    """The quick, approximate form of the function."""

def __log2(x: Any) -> Any:
    """The quick, approximate form of the function."""

def __sin(x: Any) -> Any:
    """The quick, approximate form of the function."""

def __tan(x: Any) -> Any:
    """The quick, approximate form of the function."""

def abs(x: Any) -> Any:
    """The magnitude."""

def abs2(*args: Any) -> Any:
    """The operation on each lane of pairs of float16, bfloat16 or float32."""

def access_ptr(base: Any, access_type: Any = ..., *args: Any, **kwargs: Any) -> Any:
    """A pointer into a buffer, with the extent that is read or written through it."""

def acos(x: Any) -> Any:
    """An inverse trigonometric function, in radians."""

def acosh(x: Any) -> Any:
    """An inverse hyperbolic function."""

def activemask() -> Any:
    """The mask of the warp's running lanes."""

def add2(*args: Any) -> Any:
    """The operation on each lane of pairs of float16, bfloat16 or float32."""

def address_of(obj: Any) -> Any:
    """The address of an element."""

def align_up(x: Any, y: Any) -> Any:
    """The value, rounded up to a multiple."""

def all(a: Any, *args: Any) -> Any:
    """Whether all the conditions hold."""

def all_of(buffer: Any) -> Any:
    """Whether every element of a buffer is true."""

def all_sync(predicate: Any, mask: Any = ...) -> Any:
    """Whether the predicate holds for any lane, or for all."""

def alloc_barrier(arrive_count: Any) -> Any:
    """Barriers in shared memory, each for so many arrivals."""

def alloc_buffer(shape: Any, dtype: Any = ..., scope: Any = ..., annotations: Any = ...) -> Any:
    """A buffer in the given scope."""

def alloc_fragment(shape: Any, dtype: Any, scope: Any = ...) -> Any:
    """A tile that is spread over the registers of the block's threads."""

def alloc_global(shape: Any, dtype: Any, scope: Any = ...) -> Any:
    """A scratch tensor in global memory."""

def alloc_local(shape: Any, dtype: Any, scope: Any = ...) -> Any:
    """An array of each thread's own."""

def alloc_reducer(shape: Any, dtype: Any, op: Any = ..., replication: Any = ...) -> Any:
    """A fragment that gathers updates from all threads, until `finalize_reducer`."""

def alloc_shared(shape: Any, dtype: Any, scope: Any = ...) -> Any:
    """A tile in the block's shared memory."""

def alloc_var(dtype: Any, *args: Any, scope: Any = ..., init: Any = ...) -> Any:
    """A scalar of each thread's own, which may be assigned to."""

def allocate(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def annotate_compile_flags(flags: Any) -> Any:
    """Gives the kernel its own `compile_flags`."""

def annotate_host_mapped_buffers(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def annotate_l2_hit_ratio(l2_hit_ratio_map: Any) -> Any:
    """A hint, which changes no result."""

def annotate_layout(layout_map: Any) -> Any:
    """Gives buffers their layouts."""

def annotate_min_blocks_per_sm(n: Any) -> Any:
    """Asks that so many blocks fit on a multiprocessor."""

def annotate_pass_configs(configs: Any) -> Any:
    """Gives the kernel its own `pass_configs`."""

def annotate_restrict_buffers(*args: Any) -> Any:
    """A hint, which changes no result."""

def annotate_safe_value(safe_value_map: Any) -> Any:
    """Sets what a read outside a tensor gives."""

def annotate_ws_pipeline_depth(depth_map: Any) -> Any:
    """A hint, which changes no result."""

def annotate_ws_schedule(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def any(a: Any, *args: Any) -> Any:
    """Whether any of the conditions holds."""

def any_of(buffer: Any) -> Any:
    """Whether any element of a buffer is true."""

def any_sync(predicate: Any, mask: Any = ...) -> Any:
    """Whether the predicate holds for any lane, or for all."""

def anylist_getitem(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def anylist_resetitem(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def anylist_setitem_call_cpacked(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def anylist_setitem_call_packed(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def arg(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def asin(x: Any) -> Any:
    """An inverse trigonometric function, in radians."""

def asinh(x: Any) -> Any:
    """An inverse hyperbolic function."""

def assume(cond: Any) -> Any:
    """Lets the compiler rely on a condition."""

def async_copy(src: Any, dst: Any, *args: Any, coalesced_width: Any = ..., annotations: Any = ..., loop_layout: Any = ...) -> Any:
    """Starts a copy from global to shared memory, which the kernel must wait for."""

def atan(x: Any) -> Any:
    """An inverse trigonometric function, in radians."""

def atan2(y: Any, x: Any) -> Any:
    """The angle of the point (x, y)."""

def atanh(x: Any) -> Any:
    """An inverse hyperbolic function."""

def atomic_add(dst: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    """Updates an element or a tile atomically."""

def atomic_addx2(dst: Any, value: Any, return_prev: Any = ...) -> Any:
    """Adds to two or four neighbouring elements atomically."""

def atomic_addx4(dst: Any, value: Any, return_prev: Any = ...) -> Any:
    """Adds to two or four neighbouring elements atomically."""

def atomic_load(src: Any, memory_order: Any = ...) -> Any:
    """Reads an element in the given memory order."""

def atomic_max(dst: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    """Updates an element or a tile atomically."""

def atomic_min(dst: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    """Updates an element or a tile atomically."""

def atomic_or(dst: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    """Updates an element or a tile atomically."""

def atomic_store(dst: Any, src: Any, memory_order: Any = ...) -> Any:
    """Writes an element in the given memory order."""

def attr(node: Any, attr_key: Any, value: Any) -> Any:
    """Sets an attribute for the statements inside its `with`."""

def axis(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ballot(predicate: Any) -> Any:
    """The mask of the lanes for which the predicate holds."""

def ballot_sync(predicate: Any, mask: Any = ...) -> Any:
    """The mask of the lanes for which the predicate holds."""

def barrier_arrive(mbarrier: Any, cta_id: Any = ...) -> Any:
    """Arrives at a barrier."""

def barrier_wait(mbarrier: Any, parity: Any) -> Any:
    """Waits until a barrier's phase is over."""

bfloat16: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

bfloat16x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

bfloat16x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

bfloat16x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

bfloat16x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

bfloat16x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

bfloat16x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def bind(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def bitwise_and(x: Any, y: Any) -> Any:
    """Combines two integers bit by bit."""

def bitwise_not(x: Any) -> Any:
    """The integer with every bit flipped."""

def bitwise_or(x: Any, y: Any) -> Any:
    """Combines two integers bit by bit."""

def bitwise_xor(x: Any, y: Any) -> Any:
    """Combines two integers bit by bit."""

def block_name_suffix_context(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

bool: _dtypes.dtype
"""The dtype of truth values."""

boolean: _dtypes.dtype
"""The dtype of truth values."""

def break_loop() -> Any:
    """Leaves the innermost loop."""

def broadcast(value: Any, lanes: Any) -> Any:
    """A vector with one value in every lane."""

def buffer(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def buffer_decl(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def buffer_store(buffer: Any, value: Any, indices: Any) -> Any:
    """Stores a value in an element."""

def buffer_var(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def c2d_im2col(img: Any, col: Any, nhw_step: Any, c_step: Any, kernel: Any, stride: Any, dilation: Any, pad: Any, eviction_policy: Any = ..., annotations: Any = ...) -> Any:
    """Copies the patches of an image that one step of a convolution needs."""

def call_cpacked(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def call_cpacked_lowered(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def call_extern(*args: Any, **kwargs: Any) -> Any:
    """Calls a function of the target's own language."""

def call_intrin(dtype: Any, name: Any, *args: Any, annotations: Any = ...) -> Any:
    """Calls an intrinsic by its name."""

def call_kernel(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def call_llvm_intrin(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def call_llvm_pure_intrin(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def call_packed(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def call_packed_lowered(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def call_pure_extern(*args: Any, **kwargs: Any) -> Any:
    """Calls a function of the target's own language."""

def cast(value: Any, dtype: Any, round: Any = ..., sat: Any = ..., rbits: Any = ...) -> Any:
    """Converts a value to a dtype."""

def cdiv(lhs: Any, rhs: Any) -> Any:
    """The quotient, rounded up."""

def ceil(x: Any) -> Any:
    """Rounds up."""

def ceildiv(lhs: Any, rhs: Any) -> Any:
    """The quotient, rounded up."""

def clamp(dst: Any, min_val: Any, max_val: Any) -> Any:
    """The value, brought between two bounds."""

def clamp_symmetric(x: Any, limit: Any) -> Any:
    """The value, brought between a limit and its negative."""

def clear(buffer: Any, annotations: Any = ...) -> Any:
    """Sets every element to zero."""

def clz(x: Any) -> Any:
    """How many zeros lead the bits."""

def comm_reducer(*args: Any, **kwargs: Any) -> Any:
    """A commutative operation with its identity."""

def const(name: Any, dtype: Any = ...) -> Any:
    """Sizes that an eager kernel takes from its tensors, and is compiled for."""

def continue_loop() -> Any:
    """Goes on to the next iteration of the innermost loop."""

def copy(src: Any, dst: Any, coalesced_width: Any = ..., disable_tma: Any = ..., eviction_policy: Any = ..., prefer_instruction: Any = ..., loop_layout: Any = ..., annotations: Any = ..., dispatch: Any = ...) -> Any:
    """Copies a tile, converting its dtype; what lies outside a tensor reads as zero and is not written."""

def copysign(x: Any, y: Any) -> Any:
    """The magnitude of one value with the sign of another."""

def cos(x: Any) -> Any:
    """A trigonometric function, of radians."""

def cosh(x: Any) -> Any:
    """A hyperbolic function."""

def cpu_block_dots(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def cpu_block_pairs(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def cpu_block_product(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def cpu_block_transpose(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def cpu_prefetch(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def cpu_workers(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def create_barriers(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def cummax(src: Any, dst: Any = ..., dim: Any = ..., reverse: Any = ..., annotations: Any = ...) -> Any:
    """The running maxima along an axis."""

def cumsum(src: Any, dst: Any = ..., dim: Any = ..., reverse: Any = ..., annotations: Any = ...) -> Any:
    """The running sums along an axis."""

def decl_buffer(*args: Any, **kwargs: Any) -> Any:
    """Another buffer over the same data."""

double: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

def dp4a(A: Any, B: Any, C: Any) -> Any:
    """Adds the dot product of four int8 pairs to an int32."""

dtype: TypeAlias = _dtypes.dtype
"""The dtype of a name, or of a dtype of Python's, PyTorch's or NumPy's."""

def dynamic(name: Any, dtype: Any = ...) -> Any:
    """A size that is known only at run time."""

def empty(*args: Any, dtype: Any = ...) -> Any:
    """An output, which each call allocates."""

def end_profile_intrinsic(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def env_thread(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def erf(x: Any) -> Any:
    """The error function."""

def evaluate(value: Any) -> Any:
    """Makes a statement of an expression."""

def exp(x: Any) -> Any:
    """e to the power x."""

def exp10(x: Any) -> Any:
    """10 to the power x."""

def exp2(x: Any) -> Any:
    """2 to the power x."""

def extract_lane(vector: Any, lane: Any) -> Any:
    """One lane of a vector."""

def fabs(x: Any) -> Any:
    """The magnitude."""

def fast_rcp(x: Any) -> Any:
    """The reciprocal."""

def fill(buffer: Any, value: Any, annotations: Any = ...) -> Any:
    """Sets every element."""

def finalize_reducer(reducer: Any, dst: Any = ..., batch: Any = ..., annotations: Any = ...) -> Any:
    """Combines what all threads have given a reducer."""

float: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

float16: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

float16x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float16x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float16x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float16x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float16x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float16x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float32: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

float32x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float32x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float32x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float32x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float32x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float32x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float4_e2m1_unpacked: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float4_e2m1fn: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float4_e2m1fnx16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float4_e2m1fnx2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float4_e2m1fnx32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float4_e2m1fnx4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float4_e2m1fnx64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float4_e2m1fnx8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float64: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

float64x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float64x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float64x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float64x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float64x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float64x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e2m3fn: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float6_e2m3fnx16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e2m3fnx2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e2m3fnx32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e2m3fnx4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e2m3fnx64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e2m3fnx8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e3m2fn: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float6_e3m2fnx16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e3m2fnx2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e3m2fnx32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e3m2fnx4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e3m2fnx64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float6_e3m2fnx8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e3m4: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e3m4x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e3m4x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e3m4x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e3m4x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e3m4x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e3m4x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e4m3b11fnuz: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e4m3b11fnuzx16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3b11fnuzx2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3b11fnuzx32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3b11fnuzx4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3b11fnuzx64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3b11fnuzx8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fn: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e4m3fnuz: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e4m3fnuzx16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnuzx2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnuzx32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnuzx4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnuzx64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnuzx8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnx16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnx2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnx32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnx4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnx64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3fnx8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e4m3x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e5m2fnuz: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e5m2fnuzx16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2fnuzx2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2fnuzx32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2fnuzx4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2fnuzx64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2fnuzx8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e5m2x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e8m0fnu: _dtypes.dtype
"""A narrow floating-point dtype. Calling it casts to it."""

float8_e8m0fnux16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e8m0fnux2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e8m0fnux32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e8m0fnux4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e8m0fnux64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

float8_e8m0fnux8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def floor(x: Any) -> Any:
    """Rounds down."""

def floordiv(a: Any, b: Any) -> Any:
    """The quotient, rounded down."""

def floormod(a: Any, b: Any) -> Any:
    """The remainder with the divisor's sign."""

def fma(x: Any, y: Any, z: Any) -> Any:
    """x * y + z, rounded once."""

def fma2(*args: Any) -> Any:
    """The operation on each lane of pairs of float16, bfloat16 or float32."""

def fmod(*args: Any, **kwargs: Any) -> Any:
    """The remainder with the dividend's sign."""

def fmul(x: Any, y: Any) -> Any:
    """The product."""

def func_attr(attrs: Any) -> Any:
    """Sets attributes of the kernel."""

def func_name(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def func_ret(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def gemm(A: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., k_pack: Any = ..., mbar: Any = ..., annotations: Any = ..., dispatch: Any = ...) -> Any:
    """Adds the product of A and B to C."""

def gemm_blockscaled(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def gemm_sp(A_sparse: Any, E: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_E: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., k_pack: Any = ..., wg_wait: Any = ..., annotations: Any = ...) -> Any:
    """Adds the product of a 2:4 sparse A, with metadata E, and B to C."""

def gemm_v1(A: Any, B: Any, C: Any, transpose_A: Any = ..., transpose_B: Any = ..., policy: Any = ..., clear_accum: Any = ..., k_pack: Any = ..., mbar: Any = ..., annotations: Any = ..., dispatch: Any = ...) -> Any:
    """Adds the product of A and B to C."""

def get_active_lane_mask(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def get_block_binding(dim: Any = ...) -> Any:
    """The block's index along one axis, or along each."""

def get_block_bindings() -> Any:
    """The block's index along one axis, or along each."""

def get_block_extent(dim: Any = ...) -> Any:
    """How many blocks the grid has along one axis, or along each."""

def get_block_extents() -> Any:
    """How many blocks the grid has along one axis, or along each."""

def get_cluster_dims() -> Any:
    """How many blocks a cluster has along each axis, or in all."""

def get_cluster_extent(dim: Any = ...) -> Any:
    """How many clusters the grid has along one axis, or along each."""

def get_cluster_extents() -> Any:
    """How many clusters the grid has along one axis, or along each."""

def get_cluster_id(dim: Any = ...) -> Any:
    """The cluster's index along one axis, or along each."""

def get_cluster_ids() -> Any:
    """The cluster's index along one axis, or along each."""

def get_cluster_size() -> Any:
    """How many blocks a cluster has along each axis, or in all."""

def get_e_factor(a_dtype: Any, meta_dtype: Any) -> Any:
    """How many elements of a dense row one word of sparse metadata covers."""

def get_lane_idx(warp_size: Any = ...) -> Any:
    """The thread's number in its warp."""

def get_let_value(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def get_thread_binding(dim: Any = ...) -> Any:
    """The thread's index along an axis."""

def get_thread_bindings() -> Any:
    """The thread's indices along all three axes."""

def get_thread_extent(dim: Any = ...) -> Any:
    """How many threads the block has along one axis, or along each."""

def get_thread_extents() -> Any:
    """How many threads the block has along one axis, or along each."""

get_tvm_dtype: TypeAlias = _dtypes.dtype
"""The dtype of a name, or of a dtype of Python's, PyTorch's or NumPy's."""

def get_warp_group_idx(warp_size: Any = ..., warps_per_group: Any = ...) -> Any:
    """The warp group's number in its block."""

def get_warp_idx(warp_size: Any = ...) -> Any:
    """The warp's number in its block."""

def get_warp_idx_sync(warp_size: Any = ...) -> Any:
    """The warp's number in its block."""

def grid(*args: Any) -> Any:
    """A nest of serial loops."""

half: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

handle: _dtypes.dtype
"""The dtype of an address, and that of no value."""

def handle_add_byte_offset(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def has_let_value(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def hypot(x: Any, y: Any) -> Any:
    """The length of the vector (x, y)."""

def ieee_add(x: Any, y: Any, rounding_mode: Any = ...) -> Any:
    """The operation, correctly rounded."""

def ieee_fdiv(x: Any, y: Any, rounding_mode: Any = ...) -> Any:
    """The operation, correctly rounded."""

def ieee_fmaf(x: Any, y: Any, z: Any, rounding_mode: Any = ...) -> Any:
    """The operation, correctly rounded."""

def ieee_frcp(x: Any, rounding_mode: Any = ...) -> Any:
    """The operation, correctly rounded."""

def ieee_frsqrt(x: Any) -> Any:
    """The operation, correctly rounded."""

def ieee_fsqrt(x: Any, rounding_mode: Any = ...) -> Any:
    """The operation, correctly rounded."""

def ieee_mul(x: Any, y: Any, rounding_mode: Any = ...) -> Any:
    """The operation, correctly rounded."""

def ieee_sub(x: Any, y: Any, rounding_mode: Any = ...) -> Any:
    """The operation, correctly rounded."""

def if_then_else(cond: Any, t: Any, f: Any) -> Any:
    """One of two values, by a condition."""

def ignore_loop_partition(cond: Any) -> Any:
    """Gives the condition unchanged."""

def im2col(img: Any, col: Any, nhw_step: Any, c_step: Any, kernel: Any, stride: Any, dilation: Any, pad: Any, eviction_policy: Any = ..., annotations: Any = ...) -> Any:
    """Copies the patches of an image that one step of a convolution needs."""

def import_source(source: Any = ...) -> Any:
    """Puts source code before the generated kernel."""

def index_map(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def index_to_coordinates(index: Any, shape: Any) -> Any:
    """The coordinates of a row-major index in a shape."""

def infinity(dtype: Any) -> Any:
    """Positive infinity in a dtype."""

def init(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def inline(func: Any = ...) -> Any:
    """Makes a function whose body is traced into each kernel that calls it."""

int: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

int16: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

int16x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int16x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int16x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int16x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int16x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int16x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int32: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

int32x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int32x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int32x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int32x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int32x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int32x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int4: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

int4x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int4x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int4x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int4x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int4x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int4x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int64: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

int64x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int64x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int64x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int64x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int64x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int64x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int8: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

int8x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int8x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int8x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int8x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int8x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

int8x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def is_f8f6f4_family(value: Any) -> Any:
    """Whether a dtype is a float of 8 bits or fewer."""

def is_float4(value: Any) -> Any:
    """Whether a dtype is that 4-bit float."""

def is_float4_e2m1_unpacked(value: Any) -> Any:
    """Whether a dtype is that 4-bit float."""

def is_float4_e2m1fn(value: Any) -> Any:
    """Whether a dtype is that 4-bit float."""

def isfinite(x: Any) -> Any:
    """Whether it is neither an infinity nor NaN."""

def isinf(x: Any) -> Any:
    """Whether it is an infinity."""

def isnan(x: Any) -> Any:
    """Whether it is not a number."""

def isnullptr(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def iter_var(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def last_user_of(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def launch_thread(thread: Any, extent: Any) -> Any:
    """Binds an index of the thread or the block."""

def ldexp(x1: Any, x2: Any) -> Any:
    """A number times a power of two."""

def let(v: Any, value: Any) -> Any:
    """Gives a value to a variable that a dtype has made."""

def likely(cond: Any) -> Any:
    """Gives the condition unchanged."""

def llvm_lookup_intrinsic_id(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def log(x: Any) -> Any:
    """The natural logarithm."""

def log10(x: Any) -> Any:
    """The logarithm to base 10."""

def log1p(x: Any) -> Any:
    """The natural logarithm of 1 + x."""

def log2(x: Any) -> Any:
    """The logarithm to base 2."""

long: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

def lookup_param(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def loop_break() -> Any:
    """Leaves the innermost loop."""

def macro(func: Any = ...) -> Any:
    """Makes a function whose body is traced into each kernel that calls it."""

def make_tensor(ptr: Any, shape: Any, dtype: Any = ..., strides: Any = ...) -> Any:
    """The tensor at a pointer."""

def make_tensor_from_addr(addr: Any, shape: Any, dtype: Any = ..., strides: Any = ..., storage_scope: Any = ...) -> Any:
    """The tensor at a pointer."""

def match_all_sync(value: Any, mask: Any = ...) -> Any:
    """The mask if all its lanes have the same value, and else 0."""

def match_any_sync(value: Any, mask: Any = ...) -> Any:
    """The mask of the lanes that have the same value."""

def match_buffer(param: Any, shape: Any = ..., dtype: Any = ..., *args: Any, strides: Any = ..., align: Any = ..., offset_factor: Any = ...) -> Any:
    """The tensor at a pointer."""

def max(a: Any, *args: Any, b: Any = ...) -> Any:
    """The largest of the values."""

def max2(*args: Any) -> Any:
    """The operation on each lane of pairs of float16, bfloat16 or float32."""

def max_value(dtype: Any) -> Any:
    """The largest finite value of a dtype."""

def mbarrier_arrive(mbarrier: Any, cta_id: Any = ...) -> Any:
    """Arrives at a barrier."""

def mbarrier_arrive_expect_tx(mbarrier: Any, tx: Any) -> Any:
    """Arrives at a barrier, and makes it wait for so many bytes too."""

def mbarrier_expect_tx(mbarrier: Any, tx: Any) -> Any:
    """Makes a barrier wait for so many bytes too."""

def mbarrier_init(*args: Any, **kwargs: Any) -> Any:
    """Sets how many arrivals a barrier expects."""

def mbarrier_wait_parity(mbarrier: Any, parity: Any) -> Any:
    """Waits until a barrier's phase is over."""

def meta_class(value: Any) -> Any:
    """Leaves a class as it is; its methods may be macros."""

def meta_var(value: Any) -> Any:
    """Gives a compile-time value unchanged."""

def min(a: Any, *args: Any, b: Any = ...) -> Any:
    """The least of the values."""

def min2(*args: Any) -> Any:
    """The operation on each lane of pairs of float16, bfloat16 or float32."""

def min_value(dtype: Any) -> Any:
    """The lowest finite value of a dtype."""

def mul2(*args: Any) -> Any:
    """The operation on each lane of pairs of float16, bfloat16 or float32."""

def named_barrier_arrive(barrier_id: Any, thread_count: Any) -> Any:
    """Arrives at a numbered barrier without waiting."""

def nearbyint(x: Any, rounding_mode: Any = ...) -> Any:
    """Rounds to the nearest integer."""

def nextafter(x1: Any, x2: Any) -> Any:
    """The next float after the first in the direction of the second."""

def no_set_max_nreg() -> Any:
    """A hint to leave each warp group's registers as they are."""

def parallel(start: Any, stop: Any = ..., annotations: Any = ...) -> Any:
    """A loop whose iterations are independent."""

def pipeline_step(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def pointer_at(*args: Any, **kwargs: Any) -> Any:
    """The pointer that an integer holds."""

def popcount(x: Any) -> Any:
    """How many bits are set."""

def pow(x: Any, y: Any) -> Any:
    """x to the power y."""

def prim_func(func: Any = ..., *args: Any, private: Any = ..., check_well_formed: Any = ...) -> Any:
    """Traces the function's body as a kernel."""

def print_line(*args: Any, **kwargs: Any) -> Any:
    """Prints from the running kernel."""

ptr: Any
"""The type of a pointer, of which `make_tensor` makes a tensor."""

def ptx_arrive_barrier(mbarrier: Any, cta_id: Any = ...) -> Any:
    """Arrives at a barrier."""

def ptx_arrive_barrier_expect_tx(mbarrier: Any, tx: Any) -> Any:
    """Arrives at a barrier, and makes it wait for so many bytes too."""

def ptx_commit_group() -> Any:
    """Closes a group of asynchronous copies."""

def ptx_cp_async(dst_access_ptr: Any, src_access_ptr: Any, num_elems: Any, predicate: Any = ...) -> Any:
    """Starts copying 4, 8 or 16 bytes to shared memory."""

def ptx_cp_async_barrier(mbarrier: Any) -> Any:
    """Has the thread's asynchronous copies arrive at a barrier."""

def ptx_init_barrier_thread_count(mbarrier: Any, thread_count: Any) -> Any:
    """Sets how many arrivals a barrier expects."""

def ptx_wait_group(num: Any) -> Any:
    """Waits until at most so many groups of copies are in flight."""

def q_multiply_shift(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def q_multiply_shift_per_axis(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ramp(base: Any, stride: Any, lanes: Any) -> Any:
    """A vector of evenly spaced integers, which may be an index."""

def reads(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def reduce(buffer: Any, out: Any, reduce_type: Any, dim: Any, clear: Any, batch: Any = ..., nan_propagate: Any = ..., annotations: Any = ...) -> Any:
    """Reduces along an axis by the named operation."""

def reduce_absmax(buffer: Any, out: Any, dim: Any = ..., clear: Any = ..., **kwargs: Any) -> Any:
    """The largest magnitudes along an axis."""

def reduce_abssum(buffer: Any, out: Any, dim: Any = ..., *args: Any, **kwargs: Any) -> Any:
    """The sums of the magnitudes along an axis."""

def reduce_bitand(buffer: Any, out: Any, dim: Any = ..., clear: Any = ..., **kwargs: Any) -> Any:
    """Combines the bits of the elements along an axis."""

def reduce_bitor(buffer: Any, out: Any, dim: Any = ..., clear: Any = ..., **kwargs: Any) -> Any:
    """Combines the bits of the elements along an axis."""

def reduce_bitxor(buffer: Any, out: Any, dim: Any = ..., clear: Any = ..., **kwargs: Any) -> Any:
    """Combines the bits of the elements along an axis."""

def reduce_max(buffer: Any, out: Any, dim: Any = ..., clear: Any = ..., **kwargs: Any) -> Any:
    """The largest elements along an axis."""

def reduce_min(buffer: Any, out: Any, dim: Any = ..., clear: Any = ..., **kwargs: Any) -> Any:
    """The least elements along an axis."""

def reduce_sum(buffer: Any, out: Any, dim: Any = ..., clear: Any = ..., **kwargs: Any) -> Any:
    """The sums along an axis."""

def reducer_init(reducer: Any, init: Any = ...) -> Any:
    """Starts a reducer."""

def reducer_update(target: Any, value: Any) -> Any:
    """Adds a value to an element of a reducer."""

def reinterpret(value: Any, dtype: Any) -> Any:
    """The same bits as another dtype."""

def reshape(src: Any, shape: Any) -> Any:
    """The same elements in another shape."""

def ret(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def round(x: Any, rounding_mode: Any = ...) -> Any:
    """Rounds to the nearest integer."""

def round_away(x: Any) -> Any:
    """Rounds to the nearest integer, and ties away from zero."""

def rsqrt(x: Any) -> Any:
    """The reciprocal of the square root."""

def sblock(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def sblock_alloc_buffer(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def sblock_attr(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def serial(start: Any, stop: Any = ..., step: Any = ..., annotations: Any = ...) -> Any:
    """A loop that runs in order."""

def shfl_down(value: Any, delta: Any, width: Any = ..., mask: Any = ...) -> Any:
    """The value that the lane so far below or above has."""

def shfl_sync(value: Any, srcLane: Any, width: Any = ..., mask: Any = ...) -> Any:
    """The value that the given lane has."""

def shfl_up(value: Any, delta: Any, width: Any = ..., mask: Any = ...) -> Any:
    """The value that the lane so far below or above has."""

def shfl_xor(value: Any, delta: Any, width: Any = ..., mask: Any = ...) -> Any:
    """The value of the lane whose number differs in the given bits."""

def shift_left(x: Any, y: Any) -> Any:
    """Shifts the bits of an integer."""

def shift_right(x: Any, y: Any) -> Any:
    """Shifts the bits of an integer."""

short: _dtypes.dtype
"""A dtype of signed integers. Calling it casts to it."""

def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x))."""

def sin(x: Any) -> Any:
    """A trigonometric function, of radians."""

def sinh(x: Any) -> Any:
    """A hyperbolic function."""

def sqrt(x: Any) -> Any:
    """The square root."""

def start_profile_intrinsic(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def sub2(*args: Any) -> Any:
    """The operation on each lane of pairs of float16, bfloat16 or float32."""

def symbolic(name: Any, dtype: Any = ...) -> Any:
    """A size that is known only at run time."""

def sync_global() -> Any:
    """Waits for all blocks of the grid."""

def sync_grid() -> Any:
    """Waits for all blocks of the grid."""

def sync_threads(barrier_id: Any = ..., arrive_count: Any = ...) -> Any:
    """Waits for the block's threads."""

def sync_warp(mask: Any = ...) -> Any:
    """Waits for the warp's lanes."""

def syncthreads_and(predicate: Any) -> Any:
    """Waits for the block's threads, and combines their predicates."""

def syncthreads_count(predicate: Any) -> Any:
    """Waits for the block's threads, and combines their predicates."""

def syncthreads_or(predicate: Any) -> Any:
    """Waits for the block's threads, and combines their predicates."""

def tan(x: Any) -> Any:
    """A trigonometric function, of radians."""

def tanh(x: Any) -> Any:
    """A hyperbolic function."""

def target(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

tfloat32: _dtypes.dtype
"""A floating-point dtype. Calling it casts to it."""

tfloat32x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

tfloat32x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

tfloat32x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

tfloat32x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

tfloat32x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

tfloat32x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def thread_binding(start: Any, stop: Any = ..., thread: Any = ..., annotations: Any = ...) -> Any:
    """Binds an index of the thread or the block."""

def thread_return() -> Any:
    """Ends the running thread."""

def transpose(src: Any, dst: Any, annotations: Any = ...) -> Any:
    """Copies a tile with its last two axes exchanged."""

def trunc(x: Any) -> Any:
    """Rounds toward zero."""

def truncdiv(a: Any, b: Any) -> Any:
    """The quotient, rounded toward zero."""

def truncmod(a: Any, b: Any) -> Any:
    """The remainder with the dividend's sign."""

def tvm_access_ptr(dtype: Any, data: Any, offset: Any, extent: Any, rw_mask: Any) -> Any:
    """A pointer into a buffer, with the extent that is read or written through it."""

def tvm_bmma_sync(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_call_cpacked(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_call_cpacked_lowered(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_call_packed(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_call_packed_lowered(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_fill_fragment(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_load_matrix_sync(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_mma_sync(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_stack_alloca(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_stack_make_array(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_stack_make_shape(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_storage_sync(*args: Any, **kwargs: Any) -> Any:
    """Waits for the block's threads."""

def tvm_store_matrix_sync(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_struct_get(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_struct_set(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_thread_allreduce(count: Any, value: Any, condition: Any, result: Any, *args: Any, dtype: Any = ...) -> Any:
    """Reduces a value over threads, by the enclosing `comm_reducer`."""

def tvm_thread_invariant(cond: Any) -> Any:
    """Gives the condition unchanged."""

def tvm_throw_last_error(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_tuple(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_warp_activemask(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def tvm_warp_shuffle(mask: Any, value: Any, warp_id: Any, width: Any, warp_size: Any) -> Any:
    """The value that the given lane has."""

def tvm_warp_shuffle_down(mask: Any, value: Any, offset: Any, width: Any, warp_size: Any) -> Any:
    """The value that the lane so far below or above has."""

def tvm_warp_shuffle_up(mask: Any, value: Any, offset: Any, width: Any, warp_size: Any) -> Any:
    """The value that the lane so far below or above has."""

def tvm_warp_shuffle_xor(mask: Any, value: Any, lane_mask: Any, width: Any, warp_size: Any) -> Any:
    """The value of the lane whose number differs in the given bits."""

def type_annotation(dtype: Any) -> Any:
    """Stands for a dtype among the arguments of an intrinsic."""

uint: _dtypes.dtype
"""A dtype of unsigned integers. Calling it casts to it."""

uint16: _dtypes.dtype
"""A dtype of unsigned integers. Calling it casts to it."""

uint16x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint16x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint16x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint16x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint16x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint16x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint32: _dtypes.dtype
"""A dtype of unsigned integers. Calling it casts to it."""

uint32x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint32x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint32x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint32x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint32x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint32x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint4: _dtypes.dtype
"""A dtype of unsigned integers. Calling it casts to it."""

uint4x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint4x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint4x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint4x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint4x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint4x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint64: _dtypes.dtype
"""A dtype of unsigned integers. Calling it casts to it."""

uint64x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint64x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint64x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint64x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint64x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint64x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint8: _dtypes.dtype
"""A dtype of unsigned integers. Calling it casts to it."""

uint8x16: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint8x2: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint8x32: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint8x4: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint8x64: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

uint8x8: _dtypes.dtype
"""A dtype of vectors. Calling it makes one of its lanes, or casts to it."""

def undef(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def unroll(start: Any, stop: Any = ..., step: Any = ..., explicit: Any = ..., unroll_factor: Any = ..., annotations: Any = ...) -> Any:
    """A loop that is written out."""

def use_swizzle(panel_size: Any, order: Any = ..., enable: Any = ...) -> Any:
    """Starts blocks in panels, so that neighbours share the L2 cache."""

def validate_gemm_ab_dtypes(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def var(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def vector_atomic_add(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def vector_move(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def vectorcombine(dtype: Any, vec1: Any, vec2: Any) -> Any:
    """Joins two vectors."""

def vectorhigh(dtype: Any, vec: Any) -> Any:
    """The lower or the upper half of a vector."""

def vectorized(start: Any, stop: Any = ..., annotations: Any = ...) -> Any:
    """A loop whose accesses may become wide ones."""

def vectorlow(dtype: Any, vec: Any) -> Any:
    """The lower or the upper half of a vector."""

def view(src: Any, shape: Any = ..., dtype: Any = ..., strides: Any = ...) -> Any:
    """The same bytes in another shape or dtype."""

void: _dtypes.dtype
"""The dtype of an address, and that of no value."""

def vscale(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def warp_reduce_bitand(value: Any) -> Any:
    """Reduces a value over the warp."""

def warp_reduce_bitor(value: Any) -> Any:
    """Reduces a value over the warp."""

def warp_reduce_max(value: Any) -> Any:
    """Reduces a value over the warp."""

def warp_reduce_min(value: Any) -> Any:
    """Reduces a value over the warp."""

def warp_reduce_sum(value: Any) -> Any:
    """Reduces a value over the warp."""

def webgpu_uniform(*args: Any, **kwargs: Any) -> Any:
    """An op of lowered IR."""

def where(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def writes(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def ws_op(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""
