#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "src/interp/gang.h"
#include "src/interp/storage.h"
#include "tilec/runtime/signature.h"

namespace tilec::interp {

/// A register and the type of what it holds. Constants have negative numbers.
struct Operand {
  int reg = 0;
  DType dtype = DType::Void;
  int site = -1;                      ///< of an address, whose register holds a byte offset
  const std::string* text = nullptr;  ///< of a string
};

enum class Code : uint8_t {
  Unary,
  Binary,
  Cast,            ///< also a plain move
  Select,          ///< condition, true value, false value
  Pure,            ///< an op with an evaluator
  Model,           ///< any other op
  Load,            ///< indices
  Store,           ///< indices, value
  Atomic,          ///< indices, value
  Address,         ///< indices
  Alloc,           ///< turns the site's storage into garbage
  Check,           ///< an Assert or an Assume
  Order,           ///< the implicit order between two statements of a group
  OrderTile,       ///< the same around a tile op, where it covers all memory, since no thread owns an element yet
  OrderGlobal,     ///< the same around a lowered tile op, for global memory
  TileOp,          ///< the starts and extents of each region, then its scalar operand; regions' sites count from `site`
  FirstIteration,  ///< of a Parallel: gives each lane its first number, and the step in args[0]
  Iteration,       ///< number, extents, variables: sets the variables, and gives whether the lane has that iteration
  Jump,
  Repeat,      ///< the Jump that closes a While; other warps get a turn, in case it waits for them
  JumpUnless,  ///< on a condition that must not be garbage
  SkipUnless,  ///< the same within an expression, where garbage only spreads
  Return,
  End,
};

struct Instruction {
  Code code;
  Operand result;
  std::vector<Operand> args;
  int site = 0;
  int target = 0;        ///< of a jump
  BinaryOp op{};         ///< of Binary
  bool checked = false;  ///< whether the access can race; for TileOp, whether the op orders its reads before its writes
  Object node;
};

/// A register that holds `number / divisor % extent` of the flat block or thread number.
struct HardwareIndex {
  int reg;
  bool of_block;
  int64_t divisor;
  int64_t extent;
};

/// One launch as straight-line code over registers. It is laid out in source order, so running the group with the
/// lowest program counter first makes threads that parted meet again.
struct Program {
  std::vector<Instruction> code;
  std::vector<uint64_t> constants;
  int registers = 0;
  std::vector<HardwareIndex> indices;
  std::array<int64_t, 3> grid{1, 1, 1};
  std::array<int64_t, 3> gang_shape{1, 1, 1};
  Gang gang;
  Form form = Form::Tile;
  bool explicit_bounds = false;
  bool needs_proxy_fences = false;
  bool ends_together = false;  ///< its blocks meet at their end without being told to, to give back tensor memory

  std::deque<Window> windows;
  std::deque<Storage> storages;                ///< those of a gang
  std::unordered_set<const Storage*> written;  ///< the storages that the launch may write

  /// The flat number of a block, given that of the first block of its gang.
  int64_t block_number(int64_t first, int64_t rank) const {
    const auto [x, y, z] = gang_shape;
    return first + rank % x + (rank / x % y + rank / x / y * grid[1]) * grid[0];
  }
};

/// What a launch sees of its caller.
struct Surroundings {
  const PrimFunc& func;
  int warp_size;
  /// A handle's value is one more than its storage's place in `globals`, or 0 for an absent argument.
  const HostValues& values;
  std::deque<Storage>& globals;
  std::vector<Site>& sites;
};

/// `launch` is a Launch, or a Seq with LaunchThreads in it.
Program translate(const Stmt& launch, const Surroundings& surroundings);

}  // namespace tilec::interp
