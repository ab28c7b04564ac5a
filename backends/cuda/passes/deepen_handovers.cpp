#include "backends/cuda/passes/cuda_passes.h"
#include "passes/arena.h"
#include "passes/build.h"
#include "passes/schedule/slots.h"
#include "src/analysis/accesses.h"
#include "src/analysis/uniformity.h"
#include "src/arith/evaluate.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kMostSlots = 16;
/// For the results to leave through, and for reductions.
constexpr int64_t kBytesKeptFree = 32 * 1024;

const Call* call_with(const Stmt& stmt, Trait trait) {
  const auto* step = stmt.as<Evaluate>();
  return step != nullptr && is_call_with(step->value, trait) ? step->value.as<Call>() : nullptr;
}

/// The mbarrier of such a call, if it is alone in its buffer.
Buffer lone_barrier(const Call* applied) {
  const Address* place = applied != nullptr && !applied->args.empty() ? applied->args[0].as<Address>() : nullptr;
  return place != nullptr && place->indices.size() == 1 && bytes_of(place->buffer) == 8 ? place->buffer : Buffer();
}

int64_t count_accesses(const Object& root, const Buffer& buffer) {
  return std::ranges::count(accesses_of(root), buffer->data.get(), &Access::storage);
}

/// Threads that wait on one mbarrier, work, and arrive at another.
struct Role {
  Buffer awaited;
  Buffer signalled;
  Expr parity;
  Stmts work;
  int64_t threads = 0;

  Role(const Stmt& stmt, const Launch& launch) {
    const auto* branch = stmt.as<If>();
    const Stmts items = branch != nullptr && !branch->else_case ? statements_of(branch->then_case) : Stmts();
    if (items.size() < 3 || !is_arithmetic(branch->condition)) return;
    const Call* wait = call_with(items.front(), Trait::AwaitsMbarrier);
    const Call* arrival = call_with(items.back(), Trait::HandsOver);
    if (!lone_barrier(wait) || !lone_barrier(arrival) || arrival->args.size() != 1) return;
    awaited = lone_barrier(wait);
    signalled = lone_barrier(arrival);
    parity = wait->args[1];
    work.assign(items.begin() + 1, items.end() - 1);
    threads =
        Uniformity(launch).branch(branch->condition, {0, launch.threads}).then_threads.value_or(ThreadRange()).count;
  }

  /// Whether its arrivals end one phase in each iteration, and it waits for the one `lag` iterations back.
  bool keeps_step(const For& loop, int64_t lag, const Launch& launch) const {
    const auto sets_up_for_role = [&](const Object& node) {
      return is_call_with(node, Trait::SetsUpMbarrier) && mentions(node, signalled) &&
             constant_of(node.as<Call>()->args[1]) == threads;
    };
    for (int64_t step = 0; step < 4; ++step) {
      if (evaluate(parity, {&loop.var, 1}, {&step, 1}) != (step + lag) % 2) return false;
    }
    return contains(launch.body, sets_up_for_role);
  }
};

/// The tiles that one role only loads and the other only reads, if nothing else passes between the two.
std::vector<Buffer> tiles_handed_over(const Role& loader, const Role& reader, const Launch& launch) {
  const Stmt reading = seq(reader.work);
  const auto orders = [](const Object& node) {
    const bool is_asynchronous = (node.as<Copy>() != nullptr && node.as<Copy>()->async) ||
                                 (node.as<Gemm>() != nullptr && node.as<Gemm>()->async);
    return is_asynchronous || node.kind() == NodeKind::Jump ||
           (node.as<Call>() != nullptr && node.as<Call>()->op->effect >= Effect::Issue);
  };
  if (contains(reading, orders) || count_accesses(launch.body, loader.awaited) != 3 ||
      count_accesses(launch.body, loader.signalled) != 3 + std::ssize(loader.work))
    return {};
  std::vector<Buffer> tiles;
  for (const Stmt& item : loader.work) {
    const auto* copy = item.as<Copy>();
    if (copy == nullptr || !copy->barrier || copy->multicast || !mentions(copy->barrier, loader.signalled)) return {};
    const Buffer& tile = copy->dst->buffer;
    const auto is_view = [&](const Object& node) {
      return node.as<View>() != nullptr && node.as<View>()->buffer->data.same_as(tile->data);
    };
    if (!is_whole(copy->dst) || !std::ranges::all_of(copy->src->mins, is_arithmetic) ||
        contains(launch.body, is_view) || writes_storage(launch.body, copy->src->buffer) ||
        writes_storage(reading, tile) || count_accesses(launch.body, tile) != 1 + count_accesses(reading, tile))
      return {};
    tiles.push_back(tile);
  }
  return tiles;
}

/// The body of the launch with that loop's hand-over deepened, or null.
Stmt deepen(const Stmt& stmt, const Launch& launch, PassContext& context) {
  const For& loop = *stmt.as<For>();
  const Stmts arms = statements_of(loop.body);
  if (loop.num_stages < 2 || constant_of(loop.min) != 0 || arms.size() != 2) return {};
  Role loader(arms[0], launch);
  Role reader(arms[1], launch);
  if (loader.threads == 0 || reader.threads == 0) return {};
  if (!loader.keeps_step(loop, 1, launch)) std::swap(loader, reader);
  if (!loader.awaited.same_as(reader.signalled) || !reader.awaited.same_as(loader.signalled) ||
      !loader.keeps_step(loop, 1, launch) || !reader.keeps_step(loop, 0, launch))
    return {};
  const std::vector<Buffer> tiles = tiles_handed_over(loader, reader, launch);
  const int64_t slots = std::min(loop.num_stages, kMostSlots);
  int64_t bytes = plan_arena(launch).bytes + kBytesKeptFree;
  for (const Buffer& tile : tiles) bytes += slots * bytes_of(tile);
  if (tiles.empty() || bytes > context.target.max_shared_bytes) return {};

  Stmt deep = rewrite_bottom_up<Call>(stmt, [&](Call wait, const Expr& unchanged) {
    if (!wait.op->has(Trait::AwaitsMbarrier)) return unchanged;
    wait.args[1] = parity_for(loop.var, slots) ^ (mentions(unchanged, loader.awaited) ? 1 : 0);
    return Expr(std::move(wait), unchanged.span());
  });
  std::vector<Buffer> singles = tiles;
  singles.insert(singles.end(), {loader.awaited, loader.signalled});
  Stmt body = substitute(launch.body, stmt, deep);
  for (const Buffer& single : singles) {
    BufferNode fields = *with_slots(single, slots);
    fields.unordered = single->unordered;
    const Buffer slotted(std::move(fields), single.span());
    const Stmt before = std::exchange(deep, in_slot(deep, single, slotted, slot_for(loop.var, slots)));
    body = rewrite_bottom_up<Evaluate>(substitute(body, before, deep), [&](const Evaluate&, const Stmt& step) {
      if (!mentions(step, single)) return step;
      return unrolled("slot", slots, [&](const Expr& slot) { return in_slot(step, single, slotted, slot); });
    });
    body = substitute(body, single, slotted);
  }
  context.remark(stmt.span(), fmt::format("the tiles and mbarriers of this hand-over have {} slots", slots));
  return with_default_span(body, stmt.span());
}

Stmt deepen_in(Launch launch, const Stmt& unchanged, PassContext& context) {
  Stmts items = statements_of(launch.body);
  for (size_t place = 0; place < items.size() && launch.cluster.empty(); ++place) {
    const Stmt body = items[place].kind() == NodeKind::For ? deepen(items[place], launch, context) : Stmt();
    if (!body) continue;
    launch.body = body;
    items = statements_of(body);
  }
  return launch.body.same_as(unchanged.as<Launch>()->body) ? unchanged : Stmt(std::move(launch), unchanged.span());
}

}  // namespace

/// Where one role of a T.Pipelined loop only loads tiles for the other, through two mbarriers of the user's, gives the
/// tiles and the barriers `num_stages` slots. The loader then waits for the iteration that many back, not the last.
Pass deepen_handovers() {
  return {.name = "DeepenHandovers",
          .summary = "gives a hand-written producer the stages that its loop asks for",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return rewrite_bottom_up<Launch>(func, [&](const Launch& launch, const Stmt& unchanged) {
              return deepen_in(launch, unchanged, context);
            });
          })};
}

}  // namespace tilec::cuda
