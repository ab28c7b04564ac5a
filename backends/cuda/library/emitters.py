"""Classes that emit the tensor-core instructions of a warp's or a warpgroup's share of a gemm."""

import tilelang.language as T


@T.macro
def _unrolled(count, action):
    for n in T.unroll(count):
        action(n)


def _matrix_element(operand, row, column):
    region = _region(operand)
    *outer, first_row, first_column = region.starts
    return region.buffer[(*outer, first_row + row, first_column + column)]


class TensorCoreIntrinEmitter:
    """Each warp holds `warp_rows` x `warp_cols` tiles of 16x16 results, in local buffers, tile after tile."""

    WARP_SIZE = 32

    def __init__(self, a_dtype="float16", b_dtype="float16", accum_dtype="float16", a_transposed=False, b_transposed=False, block_row_warps=2, block_col_warps=2, warp_row_tiles=16, warp_col_tiles=16, chunk=16, reduce_k=1, num_elems_per_byte=1, is_m_first=False, thread_var=None):
        self.a_dtype, self.b_dtype, self.accum_dtype = T.dtype(a_dtype), T.dtype(b_dtype), T.dtype(accum_dtype)
        self.a_transposed, self.b_transposed = a_transposed, b_transposed
        self.block_row_warps, self.block_col_warps = block_row_warps, block_col_warps
        self.warp_row_tiles, self.warp_col_tiles = warp_row_tiles, warp_col_tiles
        self.chunk, self.is_m_first, self.thread_var = chunk, is_m_first, thread_var
        self.micro_size_x = 16
        self.micro_size_y = 16 if warp_col_tiles % 16 == 0 else 8
        self.micro_size_k = 32 // self.a_dtype.bytes
        if warp_row_tiles % 16 != 0 or warp_col_tiles % 8 != 0 or chunk % self.micro_size_k != 0:
            raise ValueError(f"{warp_row_tiles}x{warp_col_tiles}x{chunk} for each warp is not a multiple of 16x8x{self.micro_size_k}")
        self.warp_rows = warp_row_tiles // self.micro_size_x
        self.warp_cols = warp_col_tiles // self.micro_size_y
        self.local_size_a = self.micro_size_x * self.micro_size_k // 32
        self.local_size_b = self.micro_size_y * self.micro_size_k // 32
        self.local_size_out = self.micro_size_x * self.micro_size_y // 32
        self.threads = 32 * block_row_warps * block_col_warps * reduce_k

    def get_thread_binding(self):
        return T.get_thread_binding() if self.thread_var is None else self.thread_var

    def extract_thread_binding(self, thread_id, is_m_first=None):
        """The lane, and the warp's place along N and along M."""
        warp = thread_id // 32
        if self.is_m_first if is_m_first is None else is_m_first:
            return thread_id % 32, warp % self.block_col_warps, warp // self.block_col_warps % self.block_row_warps
        return thread_id % 32, warp // self.block_row_warps % self.block_col_warps, warp % self.block_row_warps

    def _load(self, registers, first, source, lines_are_rows, words, corner):
        """Fills 32-bit registers, each from the block of 8 lines and 16 bytes of depth at `corner(word)`."""
        if registers.scope() != "local":
            raise TypeError(f"the emitter loads into a buffer of T.alloc_local, but '{registers.name}' is {registers.scope()}")
        lane = self.get_thread_binding() % 32
        packed = 4 // source.dtype.bytes

        def element(line, depth):
            return _matrix_element(source, line, depth) if lines_are_rows else _matrix_element(source, depth, line)

        def load_one(n):
            line, depth = corner(n // packed)
            registers[first + n] = element(line + lane // 4, depth + lane % 4 * packed + n % packed)

        def round_one(n):
            registers[first + n] = T.to_tf32(registers[first + n])

        if _region(source).buffer.scope() in ("shared", "shared.dyn") and (lines_are_rows or packed == 2):
            line, depth = corner(lane // 8 % words)
            row = element(line + lane % 8, depth) if lines_are_rows else element(line, depth + lane % 8)
            T.ptx_ldmatrix(not lines_are_rows, words, row, registers[first])
        else:
            _unrolled(words * packed, load_one)
        if packed == 1:  # the instruction would truncate a float32
            _unrolled(words, round_one)

    def ldmatrix_a(self, A_local_buf, A_shared_buf, ki, rk=0):
        _, _, warp_m = self.extract_thread_binding(self.get_thread_binding())
        depth = rk * self.chunk + ki * self.micro_size_k

        def load_tile(i):
            def corner(word):
                return warp_m * self.warp_row_tiles + i * 16 + word % 2 * 8, depth + word // 2 * (self.micro_size_k // 2)

            self._load(A_local_buf, i * self.local_size_a, A_shared_buf, not self.a_transposed, 4, corner)

        _unrolled(self.warp_rows, load_tile)

    def ldmatrix_b(self, B_local_buf, B_shared_buf, ki, rk=0):
        _, warp_n, _ = self.extract_thread_binding(self.get_thread_binding())
        depth = rk * self.chunk + ki * self.micro_size_k

        def load_tile(j):
            def corner(word):
                return warp_n * self.warp_col_tiles + j * self.micro_size_y + word // 2 * 8, depth + word % 2 * (self.micro_size_k // 2)

            self._load(B_local_buf, j * self.local_size_b, B_shared_buf, self.b_transposed, self.micro_size_y // 4, corner)

        _unrolled(self.warp_cols, load_tile)

    @property
    def mma_num_inst_m(self):
        return self.warp_rows

    @property
    def mma_num_inst_n(self):
        return self.warp_cols

    def mma_atom(self, A_local_buf, B_local_buf, C_local_buf, inst_m_idx, inst_n_idx, k_inner=0):
        halves = self.micro_size_y // 8
        for half in range(halves):
            a = A_local_buf.data, inst_m_idx * self.local_size_a
            b = B_local_buf.data, inst_n_idx * self.local_size_b + half * (self.local_size_b // halves)
            c = C_local_buf.data, (inst_m_idx * self.warp_cols + inst_n_idx) * self.local_size_out + half * 4
            T.ptx_mma(self.accum_dtype, f"m16n8k{self.micro_size_k}", "row", "col", self.a_dtype, self.b_dtype, self.accum_dtype, *a, *b, *c)

    def mma(self, A_local_buf, B_local_buf, C_local_buf, k_inner=0):
        _unrolled(self.warp_rows * self.warp_cols, lambda n: self.mma_atom(A_local_buf, B_local_buf, C_local_buf, n // self.warp_cols, n % self.warp_cols))

    def stmatrix(self, C_local_buf, C_buf, pid_m=None, pid_n=None):
        """`C_buf` is a matrix, or has four axes: a tile's row and column, and those within it."""
        lane, warp_n, warp_m = self.extract_thread_binding(self.get_thread_binding())
        first_row = ((0 if pid_m is None else pid_m) * self.block_row_warps + warp_m) * self.warp_rows
        first_column = ((0 if pid_n is None else pid_n) * self.block_col_warps + warp_n) * self.warp_cols

        def store(n):
            tile = n // self.local_size_out
            i, j = first_row + tile // self.warp_cols, first_column + tile % self.warp_cols
            row, column = T.mma_store_index_map(lane, n % self.local_size_out)
            if len(C_buf.shape) == 4:
                C_buf[i, j, row, column] = C_local_buf[n]
            else:
                C_buf[i * 16 + row, j * self.micro_size_y + column] = C_local_buf[n]

        _unrolled(self.warp_rows * self.warp_cols * self.local_size_out, store)

    def _thread_of(self, row, column, warp_m, warp_n):
        warp = warp_m * self.block_col_warps + warp_n if self.is_m_first else warp_n * self.block_row_warps + warp_m
        return warp * 32 + row % 8 * 4 + column // 2 % 4

    def make_mma_store_layout(self, local_buf):
        return T.Fragment(local_buf.shape, forward_thread_fn=lambda i, j: self._thread_of(i, j, i // self.warp_row_tiles, j // self.warp_col_tiles))


class WGMMATensorCoreIntrinEmitter(TensorCoreIntrinEmitter):
    """Works on shared tiles and fragments, so one atom is one step along the depth of the whole tile."""

    wgmma_num_inst_m = 1
    wgmma_num_inst_n = 1

    @property
    def wgmma_inst_n(self):
        return self.warp_col_tiles

    @property
    def wgmma_num_k_atoms(self):
        return self.chunk // self.micro_size_k

    def make_mma_store_layout(self, local_buf):
        return T.Fragment(local_buf.shape, forward_thread_fn=lambda i, j: self._thread_of(i, j, i // 16 % self.block_row_warps, j // self.warp_col_tiles))

    def wgmma(self, A_region, B_region, C_region, clear_accum=False, wg_wait=0):
        policy = T.GemmWarpPolicy.FullRow if self.block_col_warps == 1 else T.GemmWarpPolicy.FullCol
        T.wgmma_gemm(A_region, B_region, C_region, self.a_transposed, self.b_transposed, policy, clear_accum)
        if wg_wait >= 0:
            T.wait_wgmma(wg_wait)

    wgmma_rs = wgmma

    def compute_wgmma_a_desc_params(self, region):
        return region

    compute_wgmma_b_desc_params = compute_wgmma_a_desc_params

    def _step(self, operand, ki, depth_is_last):
        region = _region(operand)
        parts = [slice(start, start + extent) for start, extent in zip(region.starts, region.extents)]
        first = region.starts[-1 if depth_is_last else -2] + ki * self.micro_size_k
        parts[-1 if depth_is_last else -2] = slice(first, first + self.micro_size_k)
        return region.buffer[tuple(parts)]

    def wgmma_rs_atom(self, A_buf, desc_b, C_buf, inst_m_idx, inst_n_idx, ki, b_params, clear_accum=False):
        a, b = self._step(A_buf, ki, not self.a_transposed), self._step(b_params, ki, self.b_transposed)
        self.wgmma(a, b, C_buf, T.And(T.bool(clear_accum), ki == 0), -1)

    def wgmma_ss_atom(self, desc_a, desc_b, C_buf, inst_m_idx, inst_n_idx, ki, a_params, b_params, clear_accum=False):
        self.wgmma_rs_atom(a_params, desc_b, C_buf, inst_m_idx, inst_n_idx, ki, b_params, clear_accum)

    def _assign_a_shared_layout(self, layout):
        """Each atom finds the layouts of its operands by itself."""
        return self

    _assign_b_shared_layout = _assign_a_shared_layout

    def wgmma_wait(self, n=0):
        T.wait_wgmma(n)

    def _is_part_of_each_atom(self, *arguments):
        """Each atom builds its descriptors, fences its operands, arrives and commits."""

    init_wgmma_a_desc = init_wgmma_b_desc = _is_part_of_each_atom
    wgmma_fence_a = wgmma_fence_c = wgmma_arrive = wgmma_commit = _is_part_of_each_atom
