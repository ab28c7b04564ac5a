#include "passes/build.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Longer loops keep their mark and are left to the toolchain.
constexpr int64_t kMostUnrolledNodes = 2048;

/// A loop loses its mark if the toolchain would make more nodes of it than this, with the loops inside it.
constexpr int64_t kMostHintedNodes = 8192;
/// The same for one that indexes a local array, which stays in registers only if the loop is unrolled.
constexpr int64_t kMostHintedRegisterNodes = 65536;

constexpr int64_t kMostTileOpCopies = 8;

/// The nodes that are left once every mark has been followed, counted no further than the larger limit.
int64_t unrolled_size(const Object& node) {
  constexpr int64_t kTooMany = kMostHintedRegisterNodes + 1;
  int64_t size = 1;
  for_each_child(node, [&](const Object& child) { size += size < kTooMany ? unrolled_size(child) : 0; });
  const auto* serial = node.as<For>();
  if (serial != nullptr && (serial->kind == LoopKind::Unrolled || serial->kind == LoopKind::Vectorized))
    size *= std::clamp<int64_t>(constant_of(serial->extent).value_or(1), 1, kTooMany);
  return std::min(size, kTooMany);
}

/// Whether an index into a thread's own array follows the loop's variable, directly or through named values.
bool picks_register(const For& serial) {
  Vars following{serial.var};
  const auto follows_loop = [&](const Expr& value) {
    return std::ranges::any_of(following, [&](const Var& var) { return mentions(value, var); });
  };
  for_each<Let>(serial.body, [&](const Let& let, const Object&) {
    if (follows_loop(let.value)) following.push_back(let.var);
  });
  return std::ranges::any_of(accesses_of(serial.body), [&](const Access& access) {
    return access.buffer->scope >= Scope::Local && std::ranges::any_of(access.indices(), follows_loop);
  });
}

bool picks_fragment_part(const For& serial) {
  return std::ranges::any_of(accesses_of(serial.body), [&](const Access& access) {
    const auto follows_loop = [&](const Expr& index) { return mentions(index, serial.var); };
    return access.buffer->scope == Scope::Fragment && std::ranges::any_of(access.indices(), follows_loop);
  });
}

/// Marks a loop that would otherwise keep a fragment out of the registers, and unmarks one that is too long.
Stmt with_fitting_mark(For serial, const Stmt& unchanged) {
  const int64_t trips = constant_of(serial.extent).value_or(0);
  if (serial.kind == LoopKind::Serial && trips > 0 && trips <= kMostHintedNodes && picks_fragment_part(serial) &&
      !contains(serial.body, [](const Object& node) { return node.kind() == NodeKind::Gemm; }) &&
      trips * unrolled_size(serial.body) <= kMostHintedNodes) {
    serial.kind = LoopKind::Unrolled;
    return {std::move(serial), unchanged.span()};
  }
  if (serial.kind != LoopKind::Unrolled || !constant_of(serial.extent)) return unchanged;
  const int64_t size = unrolled_size(unchanged);
  if (size <= kMostHintedNodes) return unchanged;
  if (size <= kMostHintedRegisterNodes && picks_register(serial)) return unchanged;
  serial.kind = LoopKind::Serial;
  return {std::move(serial), unchanged.span()};
}

/// A loop around tile ops is written out only if it picks parts of a fragment. With a constant for its variable,
/// layout inference can tell which thread holds them.
bool is_worth_unrolling(const For& serial, int64_t trips) {
  if (!contains(serial.body, [](const Object& node) { return is_tile_op(node.kind()); }))
    return serial.kind == LoopKind::Unrolled;
  return serial.kind != LoopKind::Pipelined && trips <= kMostTileOpCopies && picks_fragment_part(serial);
}

Stmt unroll(const For& serial, const Stmt& unchanged) {
  const int64_t trips = constant_of(serial.extent).value_or(0);
  if (trips <= 0 || trips > kMostUnrolledNodes) return unchanged;
  if (!is_arithmetic(serial.min) || jumps_out(serial.body)) return unchanged;
  if (trips * count_nodes(serial.body, kMostUnrolledNodes + 1) > kMostUnrolledNodes) return unchanged;
  if (!is_worth_unrolling(serial, trips)) return unchanged;

  Stmts copies;
  for (int64_t trip = 0; trip < trips; ++trip) {
    const Expr value = serial.min + make_int(serial.var.dtype(), trip);
    copies.push_back(with_fresh_definitions(substitute(serial.body, serial.var, value)));
  }
  return seq(copies);
}

}  // namespace

Pass passes::unroll_loop() {
  return {.name = "UnrollLoop",
          .summary = "writes out short T.unroll loops, and loops over the parts of a fragment",
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func,
                             rewrite_bottom_up<For>(rewrite_bottom_up<For>(func->body, unroll), with_fitting_mark));
          })};
}

}  // namespace tilec
