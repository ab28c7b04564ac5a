#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tilec/ir/expr.h"
#include "tilec/support/scalar.h"

namespace tilec {

class Machine;

/// What an op does with an argument. All but Value take an Address.
enum class ArgUse : uint8_t { Value, Reads, Writes, Updates };

enum class Effect : uint8_t {
  Pure,        ///< a function of its arguments' values
  Convergent,  ///< exchanges values among the lanes of a warp; may stand within an expression
  Memory,      ///< touches what its arguments point at, or prints
  Issue,       ///< starts an asynchronous access to what its arguments point at
  Wait,        ///< completes asynchronous accesses that the same thread issued; the others need a barrier after it
  Signal,      ///< commits, fences, arrives or waits; is never moved or dropped
  Barrier,     ///< all threads that take part meet, and their accesses are ordered
  Opaque,      ///< anything; the interpreter answers "inconclusive"
};

/// What an op has to do with the order of threads and of asynchronous work, beyond its Effect. Passes read these, never
/// an op's name.
enum class Trait : uint8_t {
  MeetsBlock,      ///< a Barrier of the block's threads, or of those that its optional number and count name
  MeetsWarp,       ///< the lanes of a warp meet, and their accesses are ordered
  Shuffles,        ///< gives its first argument as another lane has it; see "src/ir/shuffles.h"
  NumbersBarrier,  ///< counts at the barrier whose number is its first argument
  HandsOver,       ///< may let other threads go on, which then use what this one has accessed
  SetsUpMbarrier,
  AwaitsMbarrier,
  SignalsCopies,  ///< makes an mbarrier wait for the thread's queued copies
  AsyncProxy,     ///< reaches memory by a path that ordinary accesses must be fenced from
  FencesProxy,    ///< is that fence, for shared memory
  OpensProducts,  ///< comes before a batch of asynchronous matrix products
  StartsProduct,
  AwaitsProducts,  ///< its first argument is the number of batches that may remain, as for AwaitsStores
  StartsStore,     ///< has the copy engine read its first argument
  AwaitsStores,    ///< of the copy engine
  HoldsOperand,    ///< does nothing, but keeps its buffer in use
  TakesOver,       ///< does nothing, but promises that this role is the last to use its buffer
  MovesRun,        ///< touches as many adjacent elements at each address as its third argument says
  AddsAtomically,
  ActsForGroup,   ///< happens once for the threads that reach it together
  ReleasesTile,   ///< does nothing, but lets later buffers have the memory of its own
  MapsTensor,     ///< reaches its second argument through a descriptor, which needs aligned rows
  Multiplies,     ///< is a gemm that has been written out in instructions before the layouts are chosen
  SetsRegisters,  ///< its first argument is how many registers each thread has from here on
  Foreign,        ///< calls the user's own code, which may give no result whatever type the call has
  Describes,      ///< is Pure, but stays a call on constants too, so that its fields can be read
};

/// A scalar or hardware intrinsic. It is written `T.<name>(args...)` in its dialect.
struct Op {
  std::string name;
  std::string dialect = "common";
  Effect effect = Effect::Pure;
  /// One entry for each required argument.
  std::vector<ArgUse> args;
  /// Whether more Value arguments may follow.
  bool variadic = false;
  /// Checks the arguments' types, throwing a Diagnostic, and gives the result's.
  /// Null if the caller states the type, which is then written `dtype=`.
  DType (*result)(std::span<const Expr> args) = nullptr;
  /// The meaning of a Pure op, for the constant folder and the interpreter.
  Scalar (*evaluate)(DType result, std::span<const Scalar> args) = nullptr;
  /// The meaning of any other op that is not Opaque; see "tilec/ir/machine.h".
  void (*model)(Machine& machine) = nullptr;
  /// Whether it keeps within the aligned 16 bytes at each Address, so that it cannot tell how a buffer is swizzled.
  bool is_narrow = false;
  std::vector<Trait> traits;
  /// For an op whose form has changed: today's arguments for those in a stored file, whichever release wrote it.
  Exprs (*upgrade)(Exprs args) = nullptr;

  bool has(Trait trait) const;
  ArgUse use_of(size_t arg) const { return arg < args.size() ? args[arg] : ArgUse::Value; }
};

/// Adds an op for the life of the process. Throws UsageError if its name is taken. Safe from any thread.
const Op& register_op(Op op);
/// Null if there is none.
const Op* find_op(std::string_view name);
/// In the order of their names.
std::vector<const Op*> all_ops();

/// A checked call, folded if the op is Pure and its arguments are constants. `dtype` is for ops without a typing rule.
Expr call(std::string_view op, Exprs args, DType dtype = DType::Void, const Span& span = {});
/// The type that `call` gives. An op that is Pure or Shuffles, and has a typing rule, works on each lane of vectors.
DType result_type(const Op& op, const Exprs& args, DType dtype, const Span& span = {});
/// The bits of `value` as another type of the same size, whose lanes may have another width.
inline Expr reinterpret(DType dtype, const Expr& value) { return call("reinterpret", {value}, dtype); }

/// The Call in `expr` if it applies the op of that name, else null.
const Call* as_call(const Object& expr, std::string_view op);

/// The same op with those traits.
Op with_traits(Op op, std::vector<Trait> traits);
/// Whether `expr` is a Call of an op with that trait.
bool is_call_with(const Object& expr, Trait trait);

/// Typing rules that many ops share.
DType returns_void(std::span<const Expr> args);
DType returns_first_type(std::span<const Expr> args);

}  // namespace tilec
