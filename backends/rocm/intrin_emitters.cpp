#include "tilec/backends/rocm/intrin_emitters.h"

#include "backends/rocm/architectures.h"
#include "backends/rocm/matrix_steps.h"
#include "passes/build.h"
#include "passes/layout/layout_exprs.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

constexpr int64_t kLargestSize = 4096;

/// Null if there is none.
const MatrixInstruction* shallowest_on(std::string_view arch, const WarpTileOptions& options, bool is_wmma) {
  Target target;
  try {
    target = target_of(arch);
  } catch (const UsageError& unknown) {
    throw error({}, "{}", unknown.what());
  }
  const std::vector<int64_t>& shape = options.mfma_shape;
  const MatrixInstruction* found = nullptr;
  for (const MatrixInstruction* each : instructions_for(target, options.b_dtype, options.a_dtype)) {
    const bool has_shape =
        shape.empty() ? each->size == 16 : shape == std::vector<int64_t>{each->size, each->size, each->depth};
    if (has_shape && each->is_wmma() == is_wmma && each->accumulator() == options.accum_dtype) found = each;
  }
  return found;
}

const MatrixInstruction& instruction_of(const WarpTileOptions& options, bool is_wmma) {
  std::vector<std::string> archs{is_wmma ? "gfx1100" : "gfx942", is_wmma ? "gfx1201" : "gfx950"};
  if (!options.arch.empty()) archs = {options.arch};
  for (const std::string& arch : archs) {
    if (const MatrixInstruction* found = shallowest_on(arch, options, is_wmma)) return *found;
  }
  throw error({}, "{} has no {} instruction{} for {} x {} into {}", archs.back(), is_wmma ? "WMMA" : "MFMA",
              options.mfma_shape.empty() ? "" : " of that shape", name_of(options.a_dtype), name_of(options.b_dtype),
              name_of(options.accum_dtype));
}

void check_sizes(const WarpTileOptions& options, int64_t tile) {
  for (const int64_t size : {options.block_row_warps, options.block_col_warps, options.warp_row_tiles,
                             options.warp_col_tiles, options.chunk, options.k_pack}) {
    if (size < 1 || size > kLargestSize)
      throw error({}, "an emitter's sizes must be from 1 to {}, not {}", kLargestSize, size);
  }
  if (options.warp_row_tiles % tile != 0 || options.warp_col_tiles % tile != 0)
    throw error({}, "a warp's tile of {0} x {1} is not a multiple of {2} x {2}", options.warp_row_tiles,
                options.warp_col_tiles, tile);
}

void require_array(const Buffer& buffer, int64_t elements) {
  if (buffer->scope != Scope::Local || buffer->shape.size() != 1)
    throw error({}, "an emitter works on local arrays of one axis, which '{}' is not", buffer->name);
  const int64_t size = constant_extents(buffer->shape)[0];
  if (size < elements) throw error({}, "'{}' has {} elements, but the emitter needs {}", buffer->name, size, elements);
}

/// The element of a region that lies `offsets` along its last axes from its corner.
Exprs offset_element(const T::Tile& tile, const Exprs& offsets) {
  Exprs indices = tile.region->mins;
  if (indices.size() < offsets.size())
    throw error({}, "'{}' needs at least {} axes", tile.buffer()->name, offsets.size());
  const size_t first = indices.size() - offsets.size();
  for (size_t axis = 0; axis < offsets.size(); ++axis) indices[first + axis] = indices[first + axis] + offsets[axis];
  return indices;
}

void unroll(T::Builder& builder, const char* name, int64_t count, T::Builder::LoopBody body) {
  builder.loop(0, count, body, {.name = name, .kind = LoopKind::Unrolled});
}

/// Calls `body` with each register of a layout and the element in it, a run of neighbours in a vectorised loop.
void for_each_register(T::Builder& builder, const FragmentLayout& layout, const Expr& lane,
                       FunctionRef<void(const Expr&, const Exprs&)> body) {
  const int64_t run = layout.registers().empty() ? 1 : layout.registers()[0].radix;
  unroll(builder, "e", layout.register_count() / run, [&](const Var& part) {
    builder.loop(0, run,
                 [&](const Var& v) {
                   Exprs element = element_in(layout, lane, part * run);
                   element[1] = element[1] + v;
                   body(part * run + v, element);
                 },
                 {.name = "v", .kind = LoopKind::Vectorized});
  });
}

}  // namespace

struct IntrinEmitter::State {
  WarpTileOptions options;
  const MatrixInstruction& instruction;
  MatrixStep unit;

  struct Position {
    Expr lane;
    Expr row;  ///< of the corner of the warp's tile
    Expr column;
  };

  Position position(const T::Builder& builder) const {
    const Expr thread = options.thread_var ? options.thread_var : builder.flat_thread_index();
    const Expr warp = floordiv(thread, instruction.lanes());
    const Expr row = options.is_m_first ? floordiv(warp, options.block_col_warps) : warp;
    const Expr column = options.is_m_first ? warp : floordiv(warp, options.block_row_warps);
    return {floormod(thread, instruction.lanes()), floormod(row, options.block_row_warps) * options.warp_row_tiles,
            floormod(column, options.block_col_warps) * options.warp_col_tiles};
  }

  void load(T::Builder& builder, bool is_a, const Buffer& registers, const T::Tile& source, const Expr& ki,
            const Expr& rk, const Expr& block) const {
    const FragmentLayout& layout = is_a ? unit.a : unit.b;
    const int64_t width = is_a ? options.warp_row_tiles : options.warp_col_tiles;
    const int64_t tiles = width / unit.tile();
    const bool lines_are_rows = is_a ? !options.a_transposed : options.b_transposed;
    require_array(registers, tiles * layout.register_count());
    const Position own = position(builder);
    const Expr first =
        block * (width * (is_a ? options.block_row_warps : options.block_col_warps)) + (is_a ? own.row : own.column);
    const auto ordered = [&](const Expr& line, const Expr& depth) {
      return lines_are_rows ? Exprs{line, depth} : Exprs{depth, line};
    };
    unroll(builder, "i", tiles, [&](const Var& tile) {
      for_each_register(builder, layout, own.lane, [&](const Expr& reg, const Exprs& element) {
        Exprs offsets =
            ordered(first + tile * unit.tile() + element[0], rk * options.chunk + ki * unit.depth() + element[1]);
        if (is_a ? options.a_preshuffle : options.b_preshuffle) {
          offsets = ordered(floordiv(first, unit.tile()) + tile, rk * (options.chunk / unit.depth()) + ki);
          std::ranges::copy(ordered(element[0], element[1]), std::back_inserter(offsets));
        }
        builder.store(registers, {tile * layout.register_count() + reg},
                      builder.load(source.buffer(), offset_element(source, offsets)));
      });
    });
  }
};

IntrinEmitter::IntrinEmitter(WarpTileOptions options, bool is_wmma) {
  const MatrixInstruction& instruction = instruction_of(options, is_wmma);
  check_sizes(options, instruction.size);
  MatrixStep unit = make_step(instruction, options.k_pack, options.k_pack * instruction.operand_count());
  state_ = std::make_shared<State>(State{std::move(options), instruction, std::move(unit)});
}

int64_t IntrinEmitter::warp_rows() const { return state_->options.warp_row_tiles / micro_size(); }
int64_t IntrinEmitter::warp_cols() const { return state_->options.warp_col_tiles / micro_size(); }
int64_t IntrinEmitter::micro_size() const { return state_->instruction.size; }
int64_t IntrinEmitter::micro_size_k() const { return state_->instruction.depth; }
int64_t IntrinEmitter::local_size_a() const { return state_->instruction.operand_count(); }
int64_t IntrinEmitter::local_size_out() const { return state_->instruction.accumulator_count(); }

int64_t IntrinEmitter::threads() const {
  return state_->instruction.lanes() * state_->options.block_row_warps * state_->options.block_col_warps;
}

void IntrinEmitter::ldmatrix_a(T::Builder& builder, const Buffer& a, const T::Tile& source, const Expr& ki,
                               const Expr& rk, const Expr& block) const {
  state_->load(builder, /*is_a=*/true, a, source, ki, rk, block);
}

void IntrinEmitter::ldmatrix_b(T::Builder& builder, const Buffer& b, const T::Tile& source, const Expr& ki,
                               const Expr& rk, const Expr& block) const {
  state_->load(builder, /*is_a=*/false, b, source, ki, rk, block);
}

void IntrinEmitter::multiply(T::Builder& builder, const Buffer& a, const Buffer& b, const Buffer& c) const {
  const int64_t pack = state_->options.k_pack;
  require_array(a, warp_rows() * pack * local_size_a());
  require_array(b, warp_cols() * pack * local_size_b());
  require_array(c, warp_rows() * warp_cols() * local_size_out());
  unroll(builder, "kp", pack, [&](const Var& piece) {
    unroll(builder, "i", warp_rows(), [&](const Var& i) {
      unroll(builder, "j", warp_cols(), [&](const Var& j) {
        const Stmt product = state_->unit.multiply(address(c, {(i * warp_cols() + j) * local_size_out()}),
                                                   address(a, {(i * pack + piece) * local_size_a()}),
                                                   address(b, {(j * pack + piece) * local_size_b()}));
        builder.emit({*product.as<Evaluate>(), builder.span()});
      });
    });
  });
}

void IntrinEmitter::stmatrix(T::Builder& builder, const Buffer& c, const T::Tile& destination, const Expr& pid_m,
                             const Expr& pid_n) const {
  require_array(c, warp_rows() * warp_cols() * local_size_out());
  const WarpTileOptions& options = state_->options;
  const State::Position own = state_->position(builder);
  const bool is_tiled = destination.kind == T::Tile::Kind::Whole && destination.buffer()->shape.size() == 4;
  unroll(builder, "i", warp_rows(), [&](const Var& i) {
    unroll(builder, "j", warp_cols(), [&](const Var& j) {
      const Expr top = pid_m * (options.block_row_warps * options.warp_row_tiles) + own.row + i * micro_size();
      const Expr left = pid_n * (options.block_col_warps * options.warp_col_tiles) + own.column + j * micro_size();
      for_each_register(builder, state_->unit.c, own.lane, [&](const Expr& reg, const Exprs& element) {
        const Exprs offsets =
            is_tiled ? Exprs{floordiv(top, micro_size()), floordiv(left, micro_size()), element[0], element[1]}
                     : Exprs{top + element[0], left + element[1]};
        builder.store(destination.buffer(), offset_element(destination, offsets),
                      builder.load(c, {(i * warp_cols() + j) * local_size_out() + reg}));
      });
    });
  });
}

}  // namespace tilec::rocm
