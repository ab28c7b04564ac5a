"""Random loops for the scheduler: several gemms, barriers, guards, run-time bounds, gathers, jumps and reducers."""

import contextlib

from programs import ELEMENT_BYTES, SMALL, Program, Tensor, Tile


class LoopProgram(Program):
    """A program that is mostly one such loop, perhaps within another."""

    def build(self) -> None:
        self.threads = self.rng.choice([128, 128, 256, 64])
        self.prefers_nice = True
        self.dtype = self.rng.choice(["float16"] * 4 + ["bfloat16", "int8"])
        self.trips = self.rng.choice([1, 2, 4, 5, 5, 7, 9])
        self.sums: list[Tile] = []
        self.operands: list[Tile] = []
        self.after: list[str] = []
        self.table = self.new_tensor("In", (16,), "int32")
        if self.chance(0.35):
            self.options["tl.disable_warp_specialized"] = True
        if self.chance(0.15):
            self.options["tl.disable_tma_lower"] = True
        if self.chance(0.15):
            with self.block(f"if {self.rng.choice([f'{self.table}[bx] > 3', 'bx == 1'])}"):
                self.emit("T.thread_return()")
        self.prologue = len(self.lines)
        with self.maybe(0.2, self.rng.choice(["for outer in T.serial(2)", "for outer in T.serial(bx + 1)"])):
            self.loop()
        for line in self.after:
            self.emit(line)
        if self.operands and self.chance(0.3):
            self.reuse(self.rng.choice(self.operands))
        for tile in self.sums:
            self.store(tile)

    def maybe(self, probability: float, head: str) -> contextlib.AbstractContextManager[None]:
        return self.block(head) if self.chance(probability) else contextlib.nullcontext()

    def new_tensor(self, prefix: str, shape: tuple[int, ...], dtype: str) -> str:
        self.tensors.append(Tensor(f"{prefix}{len(self.tensors)}", shape, dtype, is_input=True))
        return self.tensors[-1].name

    def before_loop(self, *lines: str) -> None:
        self.lines[self.prologue : self.prologue] = [f"        {line}\n" for line in lines]

    def new_sum(self, shape: tuple[int, ...], dtype: str) -> Tile:
        tile = self.new_tile(shape, dtype, shared=False)
        tile.bound = 2**20
        self.before_loop(f"T.clear({tile.name})")
        self.sums.append(tile)
        return tile

    def loop(self) -> None:
        bounds = [str(self.trips)] * 4 + [f"{self.trips} - bx", f"T.min({self.table}[bx] + 3, {self.trips})", "held"]
        bound = self.rng.choice([*bounds, f"bx, {self.trips}"])
        if bound == "held":
            self.emit('held = T.alloc_var("int32")')
            self.emit(f"held = T.min({self.table}[bx + 1] + 4, {self.trips})")
        stages = self.rng.choice([0, 1, 2, 2, 3, 4])
        kind = f"T.Pipelined({bound}, num_stages={stages})" if stages else f"T.serial({bound})"
        with self.block(f"for k in {kind}"):
            parts = [self.product] * 4 + [self.chain, self.chain, self.stream, self.update_tensor, self.interrupt]
            for number in range(self.rng.randint(1, 4)):
                guard = self.rng.choice(["(k + bx) % 3 != 1", f"{self.table}[k] > -2", "k > 0"])
                with self.maybe(0.15, f"if {guard}"):
                    self.rng.choice(parts if number else parts[:-1])()

    def side(self) -> int:
        return self.rng.choice([16, 32, 32, 64, 64])

    def has_room(self, elements: int) -> bool:
        return self.shared_bytes + elements * ELEMENT_BYTES[self.dtype] <= self.shared_budget

    def operand(self, shape: tuple[int, int], may_be_fragment: bool = False) -> Tile:
        """A tile that is loaded, gathered or computed in each iteration, or loaded once."""
        tile = self.new_tile(shape, self.dtype, shared=not (may_be_fragment and self.chance(0.25)))
        rows, columns = shape
        kind = self.rng.choice(["copy"] * 5 + ["table", "gather", "computed", "threads", "once"])
        if kind == "copy":
            self.fetch(tile, "k", self.trips)
            return tile
        source = self.new_tensor("In", (rows + 2 * SMALL, columns * self.trips), self.dtype)
        if kind == "once":
            self.before_loop(f"T.copy({source}[bx, 0], {tile.name})")
        elif kind == "table":
            self.emit(f"T.copy({source}[{self.table}[k] + {SMALL}, k * {columns}], {tile.name})")
        elif kind == "threads" and self.allocations[-1].count("shared") and rows * columns % self.threads == 0:
            with self.block(f"for r in T.serial({rows * columns // self.threads})"):
                self.emit(f"at = r * {self.threads} + T.get_thread_binding()")
                self.emit(
                    f"{tile.name}[at // {columns}, at % {columns}] = {source}[at // {columns} + k, at % {columns}]"
                )
        else:
            element = f"{source}[i + {self.table}[(i + k) % 16], k * {columns} + j]"
            with self.block(f"for i, j in T.Parallel({rows}, {columns})"):
                self.emit(f"{tile.name}[i, j] = {'-' * (kind == 'computed')}{element}")
        return tile

    def multiply_into(self, a: Tile, b: Tile, c: Tile, clears: str = "False") -> None:
        policy = self.rng.choice(["FullRow", "FullRow", "Square"])
        self.emit(f"T.gemm({a.name}, {b.name}, {c.name}, False, True, T.GemmWarpPolicy.{policy}, clear_accum={clears})")
        self.operands += [a, b]

    def product(self, is_kept: bool = True) -> Tile | None:
        m, n, depth = self.rng.choice([64, 64, 128, 32]), self.side(), self.rng.choice([32, 32, 64])
        if not self.has_room((m + n) * depth):
            self.stream()
            return None
        dtype = "int32" if self.dtype == "int8" else "float32"
        c = self.new_sum((m, n), dtype) if is_kept else self.new_tile((m, n), dtype, shared=False)
        a, b = self.operand((m, depth), may_be_fragment=True), self.operand((n, depth))
        if self.chance(0.1):
            self.emit("T.sync_threads()")
        self.multiply_into(a, b, c, self.rng.choice(["False"] * 4 + ["k == 1"]) if is_kept else "True")
        if is_kept and self.chance(0.2):
            self.multiply_into(a, b, self.new_sum((m, n), dtype))
        return c

    def chain(self) -> None:
        """A product of one iteration that feeds another, or is added to a tensor."""
        first = self.product(is_kept=False)
        if first is None:
            return
        (m, n), width = first.shape, self.side()
        if self.chance(0.25) or n < 32 or not self.has_room((m + width) * n):
            target = self.new_tensor("Both", (m * self.blocks, n), first.dtype)
            return self.emit(f"T.atomic_add({target}[bx * {m}, 0], {first.name})")
        weights = self.new_tile((m, n), self.dtype)
        values = self.operand((width, n))
        with self.block(f"for i, j in T.Parallel({m}, {n})"):
            self.emit(f'{weights.name}[i, j] = T.cast({first.name}[i, j], "int32") % 13 - {SMALL}')
        self.multiply_into(weights, values, self.new_sum((m, width), first.dtype))

    def stream(self) -> None:
        """Sums with no gemm: elementwise, in strips, or into a reducer."""
        rows, columns = self.rng.choice([4, 16, 32]), self.rng.choice([32, 64, 128])
        tile = self.new_tile((rows, columns), self.rng.choice(["float16", "float32"]))
        self.fetch(tile, "k", self.trips)
        scales = self.new_tensor("In", (rows + self.trips,), "float32")
        kind = self.rng.choice(["plain", "strips", "reducer", "reducer"])
        if kind == "strips":
            total = self.new_sum((rows, 8), "float32")
            with self.block(f"for s in T.serial({columns // 8})"), self.block(f"for i, j in T.Parallel({rows}, 8)"):
                return self.emit(f"{total.name}[i, j] += {tile.name}[i, s * 8 + j]")
        value = f'T.cast({tile.name}[i, j], "float32") * {scales}[i + k]'
        if kind == "plain":
            update = f"{self.new_sum((rows, columns), 'float32').name}[i, j] += {value}"
        else:
            index, size = self.rng.choice(
                [("i", rows), ("j // 16", columns // 16), ("(i + j + k) % 5", 5), ("k % 2", 2)]
            )
            total, reducer = self.new_sum((size,), "float32"), f"r{len(self.allocations)}"
            self.allocations.append(
                f'{reducer} = T.alloc_reducer({size}, "float32", op="{self.rng.choice(["sum", "max"])}")'
            )
            self.before_loop(f"T.reducer_init({reducer}, 0)")
            self.after.append(f"T.finalize_reducer({reducer}, {total.name})")
            update = f"T.reducer_update({reducer}[{index}], {value})"
        with self.block(f"for i, j in T.Parallel({rows}, {columns})"), self.maybe(0.2, "if (i + j) % 3 != 0"):
            return self.emit(update)

    def update_tensor(self) -> None:
        """Loads a part of a tensor that this iteration, an earlier one or none has written."""
        rows, columns = 16, 32
        tensor = self.new_tensor("Both", (rows * self.blocks, columns * (self.trips + 2)), "float32")
        tile = self.new_tile((rows, columns), "float32")
        self.emit(f"T.copy({tensor}[bx * {rows}, k * {columns}], {tile.name})")
        place = f"{tensor}[bx * {rows} + i, k * {columns} + {self.rng.choice([0, 0, 8, columns, 2 * columns])} + j]"
        with self.block(f"for i, j in T.Parallel({rows}, {columns})"):
            self.emit(f'{place} = (T.cast({tile.name}[i, j], "int32") * 3 + k) % 13 - {SMALL}')

    def interrupt(self) -> None:
        jump = self.rng.choice(["break", "continue", "T.thread_return()", ""])
        with self.block(f"if {self.table}[k + bx] > 3" if jump else "if True"):
            self.emit(jump or "T.sync_threads()")

    def reuse(self, tile: Tile) -> None:
        self.fetch(tile)
        self.store(tile)
