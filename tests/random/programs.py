"""Makes random well-formed tile programs whose arithmetic is exact, so that every engine must give the same bits."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

Shape = tuple[int, ...]

SMALL = 6  # the largest magnitude of an input, and of a value that was folded
EXACT_UP_TO = {"int8": 127, "float8_e4m3fn": 16, "bfloat16": 256, "float16": 2048, "float32": 2**24, "int32": 2**24}
ELEMENT_BYTES = {"int8": 1, "float8_e4m3fn": 1, "bfloat16": 2, "float16": 2, "float32": 4, "int32": 4}
NICE_SIZES = [16, 32, 64, 64, 128]
ODD_SIZES = [1, 2, 3, 7, 8, 12, 24, 33, 40, 48, 80, 96]


@dataclass
class Tile:
    name: str
    shape: Shape
    dtype: str
    bound: int = SMALL


@dataclass
class Tensor:
    name: str
    shape: Shape
    dtype: str
    is_input: bool
    dynamic_axis: int | None = None

    def declaration(self) -> str:
        sizes = ['T.dynamic("n")' if axis == self.dynamic_axis else str(size) for axis, size in enumerate(self.shape)]
        return f'{self.name}: T.Tensor(({", ".join(sizes)},), "{self.dtype}")'


class Program:
    """The source of one kernel, and its tensors."""

    def __init__(self, seed: int, shared_budget: int) -> None:
        self.shared_budget = shared_budget
        self.rng = random.Random(seed)
        self.prefers_nice = self.rng.random() < 0.6
        self.threads = self.rng.choice([128, 128, 256] if self.prefers_nice else [32, 48, 64, 96, 128, 192, 256])
        self.blocks = self.rng.randint(1, 3)
        self.tensors: list[Tensor] = []
        self.tiles: list[Tile] = []
        self.allocations: list[str] = []
        self.lines: list[str] = []
        self.depth = 2
        self.shared_bytes = 0
        self.options: dict[str, bool] = {}
        self.build()

    def build(self) -> None:
        steps = [self.load, self.combine, self.combine, self.reduce, self.multiply, self.pipeline, self.pipeline]
        steps += [self.update, self.slice, self.scan, self.exchange, self.in_place, self.in_place]
        self.load()
        for _ in range(self.rng.randint(2, 6)):
            self.rng.choice(steps)()
        for tile in self.tiles:
            self.store(tile)

    def source(self) -> str:
        parameters = "".join(f"    {tensor.declaration()},\n" for tensor in self.tensors)
        head = f"import tilelang.language as T\n\n\n@T.prim_func\ndef kernel(\n{parameters}):\n"
        head += f"    T.annotate_pass_configs({self.options})\n" if self.options else ""
        launch = f"    with T.Kernel({self.blocks}, threads={self.threads}) as bx:\n"
        return head + launch + "".join(f"        {line}\n" for line in self.allocations) + "".join(self.lines)

    def emit(self, line: str) -> None:
        self.lines.append("    " * self.depth + line + "\n")

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.emit(head + ":")
        self.depth += 1
        yield
        self.depth -= 1

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def size(self, most: int = 128) -> int:
        sizes = NICE_SIZES if self.chance(0.9 if self.prefers_nice else 0.4) else ODD_SIZES
        return self.rng.choice([size for size in sizes if size <= most])

    def new_tile(self, shape: Shape, dtype: str, shared: bool | None = None) -> Tile:
        size = ELEMENT_BYTES[dtype] * shape[0] * (shape[1] if len(shape) > 1 else 1)
        if shared is None:
            shared = self.chance(0.35) and self.shared_bytes + size <= self.shared_budget // 2
        self.shared_bytes += size if shared else 0
        tile = Tile(f"t{len(self.allocations)}", shape, dtype)
        self.allocations.append(f'{tile.name} = T.alloc_{"shared" if shared else "fragment"}({shape}, "{dtype}")')
        return tile

    def matrix(self) -> Tile:
        return self.rng.choice([tile for tile in self.tiles if len(tile.shape) == 2])

    def fetch(self, tile: Tile, step: str = "0", steps: int = 1) -> None:
        """Copies or gathers into `tile` from a new input, at a place that may be unaligned or hang over its edges."""
        rows, columns = tile.shape
        is_ragged = self.chance(0.3)
        shift = self.rng.choice([-3, 1, 2, 8]) if self.chance(0.1 if self.prefers_nice else 0.3) else 0
        cut = self.rng.choice([1, 5, 8, 16]) if is_ragged else 0
        shape = (max(rows * self.blocks - cut, 1), max(columns * steps - self.rng.choice([0, cut]), 1))
        dynamic_axis = self.rng.randrange(2) if self.chance(0.2) else None
        tensor = Tensor(f"In{len(self.tensors)}", shape, tile.dtype, is_input=True, dynamic_axis=dynamic_axis)
        self.tensors.append(tensor)
        if self.chance(0.8):
            self.emit(f"T.copy({tensor.name}[bx * {rows}, {step} * {columns} + {shift}], {tile.name})")
            return
        element = f"{tensor.name}[(i * 7 + bx) % {shape[0] + 2} - 1, {step} * {columns} + {shift} + j]"
        mask = self.rng.choice(["True", "True", f"(i + {step}) % 3 != 0", "j < 24", "j != 5"])
        with self.block(f"for i, j in T.Parallel({rows}, {columns})"):
            self.emit(f'{tile.name}[i, j] = T.if_then_else({mask}, {element}, T.cast(0, "{tile.dtype}"))')

    def load(self) -> None:
        tile = self.new_tile((self.size(64), self.size(64)), self.rng.choice(["float16", "float32", "int32", "int8"]))
        self.fetch(tile)
        self.tiles.append(tile)

    def store(self, tile: Tile) -> None:
        shape = [tile.shape[0] * self.blocks, *tile.shape[1:]]
        shape[self.rng.randrange(len(shape))] -= self.rng.choice([0, 0, 0, 1, 8])
        dtype = "float16" if tile.bound <= EXACT_UP_TO["float16"] and self.chance(0.5) else "float32"
        tensor = Tensor(f"Out{len(self.tensors)}", tuple(max(size, 1) for size in shape), dtype, is_input=False)
        self.tensors.append(tensor)
        corner = f"{tensor.name}[bx * {tile.shape[0]}{', 0' * (len(shape) - 1)}]"
        is_atomic = self.chance(0.15) and max(tile.shape) > 1
        self.emit(f"T.atomic_add({corner}, {tile.name})" if is_atomic else f"T.copy({tile.name}, {corner})")

    def element(self, tile: Tile, shape: Shape) -> str:
        """Some element of `tile` for iteration (i, j) of a loop over `shape`, as an int32."""
        variables = list(zip("ij", shape, strict=False))
        if len(tile.shape) < len(shape) or self.chance(0.15):
            self.rng.shuffle(variables)
        indices = []
        for axis, extent in enumerate(tile.shape):
            name, length = variables[axis % len(variables)]
            if length <= extent and self.chance(0.85):
                indices.append(f"{name} + {self.rng.choice([0, extent - length])}")
            else:
                group = -(-length // extent)
                indices.append(
                    self.rng.choice([f"{name} // {group}", f"{name} % {extent}", f"({name} + bx) % {extent}"])
                )
        return f'T.cast({tile.name}[{", ".join(indices)}], "int32")'

    def fill_from(self, tile: Tile, sources: list[Tile]) -> None:
        """Sets `tile` to small values that depend on every source."""
        names = "ij"[: len(tile.shape)]
        terms = [f"{self.element(source, tile.shape)} % 13 * {weight + 2}" for weight, source in enumerate(sources)]
        value = f"({' + '.join(terms)} + {names[-1]}) % 13 - {SMALL}"
        place = f"{tile.name}[{', '.join(names)}]"
        with self.block(f"for {', '.join(names)} in T.Parallel({', '.join(map(str, tile.shape))})"):
            self.emit(f"{place} = {value}")
            if self.chance(0.2):
                with self.block(f"if {names[0]} * 2 + bx > {names[-1]} + 3"):
                    self.emit(f"{place} = -{place}")

    def combine(self) -> None:
        first = self.rng.choice(self.tiles)
        shape = first.shape if self.chance(0.8) else (self.size(64), self.size(64))
        tile = self.new_tile(shape, self.rng.choice(["float16", "bfloat16", "float32", "int32"]))
        self.fill_from(tile, [first, *self.rng.choices(self.tiles, k=self.rng.randint(0, 2))])
        self.tiles.append(tile)

    def update(self) -> None:
        tile = self.rng.choice(self.tiles)
        others: list[Tile | None] = [other for other in self.tiles if other is not tile]
        other = self.rng.choice(others or [None])
        names = ", ".join("ij"[: len(tile.shape)])
        head = self.rng.choice(["if bx % 2 == 0", "for step in T.serial(bx)", "for step in T.unroll(2)"])
        with self.block(head), self.block(f"for {names} in T.Parallel({', '.join(map(str, tile.shape))})"):
            extra = f"{self.element(other, tile.shape)} % 5" if other else "1"
            self.emit(f'{tile.name}[{names}] = (T.cast({tile.name}[{names}], "int32") + {extra}) % 13 - {SMALL}')

    def slice(self) -> None:
        source = self.matrix()
        rows, columns = (self.rng.choice([size, max(size // 2, 1), max(size - 1, 1)]) for size in source.shape)
        top, left = source.shape[0] - rows, self.rng.choice([0, source.shape[1] - columns])
        tile = self.new_tile((rows, columns), source.dtype)
        tile.bound = source.bound
        self.emit(f"T.copy({source.name}[{top} : {top + rows}, {left} : {left + columns}], {tile.name})")
        self.tiles.append(tile)

    def reduce(self) -> None:
        source, dim = self.matrix(), self.rng.randrange(2)
        tile = self.new_tile((source.shape[1 - dim],), self.rng.choice(["float32", "int32"]))
        sums_exactly = source.bound * source.shape[dim] < EXACT_UP_TO["float32"] // 2
        op = self.rng.choice(["max", "min", "absmax", *(["sum", "sum"] if sums_exactly else [])])
        clear = self.chance(0.6)
        if not clear:
            self.fill_from(tile, [self.rng.choice(self.tiles)])
        self.emit(f"T.reduce_{op}({source.name}, {tile.name}, dim={dim}, clear={clear})")
        tile.bound = source.bound * (source.shape[dim] if op == "sum" else 1) + SMALL
        self.tiles.append(tile)

    def scan(self) -> None:
        tile = self.new_tile((self.size(32), self.size(64)), self.rng.choice(["float32", "int32"]))
        self.fill_from(tile, [self.rng.choice(self.tiles)])
        self.emit(f"T.cumsum({tile.name}, dim={self.rng.randrange(2)}, reverse={self.chance(0.5)})")
        tile.bound = SMALL * max(tile.shape)
        self.tiles.append(tile)

    def exchange(self) -> None:
        """Threads pass values through shared memory, with no barrier written."""
        tile = self.new_tile((self.threads,), "int32", shared=True)
        self.fill_from(tile, [self.rng.choice(self.tiles)])
        self.emit("tx = T.get_thread_binding()")
        members = self.rng.choice([self.threads, 32, 20])
        with self.block(f"if tx < {members}"), self.block(f"for step in T.serial({self.rng.randint(1, 3)})"):
            offset = self.rng.choice(["1", "step", "17"])
            self.emit(f"{tile.name}[tx] = ({tile.name}[(tx + {offset}) % {members}] * 3 + tx) % 13 - {SMALL}")
        self.tiles.append(tile)

    def in_place(self) -> None:
        """Each block updates its own rows of a tensor several times, with no barrier written."""
        rows, columns = self.size(32), self.size(64)
        dtype = self.rng.choice(["float16", "float32", "int32"])
        shape = (rows * self.blocks, max(columns - self.rng.choice([0, 0, 1, 8]), 1))
        dynamic_axis = 1 if self.chance(0.15) else None
        tensor = Tensor(f"Both{len(self.tensors)}", shape, dtype, is_input=True, dynamic_axis=dynamic_axis)
        self.tensors.append(tensor)
        tile = self.new_tile((rows, columns), dtype)
        heads = ["if True", "if True", "for turn in T.serial(bx + 1)", "for turn in T.Pipelined(3, num_stages=2)"]
        with self.block(self.rng.choice([*heads, "if T.get_thread_binding() < 32"])):
            self.emit(f"T.copy({tensor.name}[bx * {rows}, 0], {tile.name})")
            for _ in range(self.rng.randint(1, 3)):
                self.revisit(tensor.name, tile)
        self.emit(f"T.copy({tensor.name}[bx * {rows}, 0], {tile.name})")
        self.tiles.append(tile)

    def revisit(self, tensor: str, tile: Tile) -> None:
        """One more use of the block's rows of `tensor`, which are as large as `tile`."""
        rows, columns = tile.shape
        top, shift = f"bx * {rows}", self.rng.randrange(columns)
        own_rows = f"{top} : {top} + {rows}"
        row = self.rng.choice([f"{top} + i", f"{top} + {rows - 1} - i"])
        column = self.rng.choice(["j", "-1 - j", f"(j + {shift}) % {columns}"])
        element, loop = f"{tensor}[{row}, {column}]", f"for i, j in T.Parallel({rows}, {columns})"
        kind = self.rng.choice(["store", "load", "move", "fill", "scatter", "gather", "bump", "atomic"])
        if kind == "store":
            self.emit(f"T.copy({tile.name}, {tensor}[{top}, {shift}])")
        elif kind == "load":
            self.emit(f"T.copy({tensor}[{top}, {shift}], {tile.name})")
        elif kind == "move":
            sides = [f"{tensor}[{own_rows}, {start} : {start + columns - shift}]" for start in (0, shift)]
            self.emit(f"T.copy({', '.join(self.rng.sample(sides, 2))})")
        elif kind == "fill":
            self.emit(f"T.fill({tensor}[{own_rows}, {shift} : {columns}], {self.rng.randint(-SMALL, SMALL)})")
        else:
            with self.block(loop):
                bumped = f'{element} = (T.cast({element}, "int32") + i + 2 * j) % 13 - {SMALL}'
                statements = {"scatter": f"{element} = {tile.name}[i, j]", "gather": f"{tile.name}[i, j] = {element}"}
                statements |= {"bump": bumped, "atomic": f"T.atomic_max({element}, {tile.name}[i, j])"}
                self.emit(statements[kind])

    def operand_dtype(self) -> str:
        return self.rng.choice(["float16", "float16", "float16", "bfloat16", "float32", "int8", "float8_e4m3fn"])

    def accumulator(self, shape: Shape, operand_dtype: str) -> Tile:
        tile = self.new_tile(shape, "int32" if operand_dtype == "int8" else "float32", shared=False)
        if self.chance(0.3):
            self.fill_from(tile, [self.rng.choice(self.tiles)])
        else:
            self.emit(f"T.clear({tile.name})")
        return tile

    def gemm(self, a: Tile, b: Tile, c: Tile, transposes: tuple[bool, bool], trips: int = 1) -> None:
        policy = self.rng.choice(["Square", "FullRow", "FullRow", "FullCol"])
        clear = self.rng.choice(["False"] * 4 + ["True", "bx == 1"])
        options = f"{transposes[0]}, {transposes[1]}, policy=T.GemmWarpPolicy.{policy}, clear_accum={clear}"
        self.emit(f"T.gemm({a.name}, {b.name}, {c.name}, {options})")
        c.bound += SMALL * SMALL * a.shape[0 if transposes[0] else 1] * trips

    def multiply(self) -> None:
        dtype, (m, n, k) = self.operand_dtype(), (self.size(64), self.size(64), self.size(64))
        transposes = (self.chance(0.3), self.chance(0.5))
        a = self.new_tile((k, m) if transposes[0] else (m, k), dtype)
        b = self.new_tile((n, k) if transposes[1] else (k, n), dtype)
        for operand in (a, b):
            self.fill_from(operand, [self.rng.choice(self.tiles)])
        c = self.accumulator((m, n), dtype)
        self.gemm(a, b, c, transposes)
        self.tiles.append(c)

    def pipeline(self) -> None:
        """A pipelined product, perhaps with a second gemm fed by the first, as in attention."""
        dtype = self.operand_dtype()
        most = 64 if ELEMENT_BYTES[dtype] == 4 or self.shared_bytes > 0 else 128
        m, n, k, d = self.size(most), self.size(most), self.size(64), self.size(64)
        if self.shared_bytes + (m * k + n * k + n * d) * ELEMENT_BYTES[dtype] > self.shared_budget:
            return
        transposes, trips = (self.chance(0.2), self.chance(0.6)), self.rng.choice([0, 1, 2, 3, 5])
        a = self.new_tile((k, m) if transposes[0] else (m, k), dtype, shared=True)
        b = self.new_tile((n, k) if transposes[1] else (k, n), dtype, shared=True)
        c = self.accumulator((m, n), dtype)
        chained = self.accumulator((m, d), dtype) if self.chance(0.4) else None
        extent = self.rng.choice([str(trips), str(trips), f"{trips} - bx"])
        loop = f"for k in T.Pipelined({extent}, num_stages={self.rng.randint(0, 4)})"
        with self.block(loop), self.block("if (k + bx) % 3 != 1" if self.chance(0.2) else "if True"):
            self.fetch(a, "k", trips)
            self.fetch(b, "k", trips)
            if self.chance(0.2):
                held = self.new_tile(a.shape, dtype, shared=False)
                self.emit(f"T.copy({a.name}, {held.name})")
                a = held
            self.gemm(a, b, c, transposes, trips)
            if chained:
                weights, values = self.new_tile((m, n), dtype), self.new_tile((n, d), dtype, shared=True)
                self.fill_from(weights, [c])
                self.fetch(values, "k", trips)
                self.gemm(weights, values, chained, (False, False), trips)
        self.tiles += [chained, c] if chained else [c]
