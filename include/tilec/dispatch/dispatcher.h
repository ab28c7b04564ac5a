#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "tilec/pass/pass.h"
#include "tilec/support/error.h"

namespace tilec {

class Facts;

/// How many threads run a tile op together.
enum class ExecScope : uint8_t { Thread, Warp, Warpgroup, Block };

/// Where a tile op stands.
struct Site {
  PassContext& context;
  ExecScope scope = ExecScope::Block;
  /// The thread number within the block, and the threads that run the op.
  Var thread;
  int64_t first_thread = 0;
  int64_t thread_count = 1;
  /// What is known of the integers there; may be null.
  const Facts* facts = nullptr;
  /// The local array that holds a thread's share of a fragment. Set while lowering.
  std::function<Buffer(const Buffer& fragment)> registers;

  const Target& target() const { return context.target; }
  /// These answer yes or unknown.
  bool proves(const Expr& condition) const;
  bool proves_multiple(const Expr& value, int64_t factor) const;
};

struct Verdict {
  bool accepted = true;
  std::string reason;

  static Verdict yes() { return {}; }
  /// An empty reason says that the variant is for another kind of use altogether; remarks leave it out.
  static Verdict no(std::string reason) { return {false, std::move(reason)}; }
};

/// A named condition on a tile op and its site.
struct Predicate {
  std::string name;
  std::function<Verdict(const Stmt& op, const Site& site)> check;
};

/// What a gemm variant needs of its fragments. An operand that cannot be given its layout is converted.
struct GemmLayouts {
  std::optional<FragmentLayout> c;  ///< nothing if any will do
  std::optional<FragmentLayout> a;  ///< nothing if A must be in shared memory, as B always is
};

/// One way to lower a primitive.
struct Variant {
  static constexpr const char* kAnyTarget = "*";

  /// "copy", "fill", "gemm", "gemm_sp", "reduce", "scan", "atomic", "transpose", "im2col" or "parallel"; or "unpack",
  /// whose op is a vectorised loop with no loop inside, or a Store or Let that has vector or 4-bit values
  std::string primitive;
  std::string target_kind = kAnyTarget;
  std::string name;
  int priority = 0;  ///< the highest that all its predicates accept is chosen; portable variants have 0
  std::vector<Predicate> when;
  /// May give other tile ops, which are dispatched in turn. It must not decline: only a predicate may.
  std::function<Stmt(const Stmt& op, const Site& site)> lower;
  /// For a gemm. Where the accumulator already has a layout that the variant can use, it should answer with that.
  std::function<GemmLayouts(const Gemm& op, const Site& site)> layouts;
};

/// Why a variant was passed over.
struct Refusal {
  std::string variant;
  int priority = 0;
  std::string predicate;
  std::string reason;
};

struct Choice {
  const Variant* variant = nullptr;  ///< null if all refused
  std::vector<Refusal> refusals;

  /// "cuda.mma (cuda.wgmma refused: ...)"
  std::string describe() const;
};

/// The primitive of a tile op, such as "copy".
std::string_view primitive_of(const Stmt& op);

/// Tables of variants by primitive and target kind. Safe from any thread.
class Dispatcher {
 public:
  /// The one that the standard passes use.
  static Dispatcher& global();

  /// Throws UsageError if the primitive already has a variant of that name for that target kind.
  void add(Variant variant);
  /// How many variants have been added.
  size_t size() const;

  /// Considers only the variant that the op's `dispatch` field names, if it names one.
  Choice choose(const Stmt& op, const Site& site) const;
  /// As `choose`, but throws a Diagnostic with the table of refusals if there is no variant.
  Choice require(const Stmt& op, const Site& site) const;
  /// Lowers by the chosen variant, and leaves a remark. Any failure is reported with the table.
  Stmt lower(const Stmt& op, const Site& site) const;

 private:
  mutable std::shared_mutex mutex_;
  std::vector<std::unique_ptr<const Variant>> variants_;  ///< by falling priority
};

}  // namespace tilec
