#include <bit>
#include <map>

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/tensor_instructions.h"
#include "backends/cuda/variants/tile_product.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "passes/schedule/slots.h"
#include "src/analysis/accesses.h"
#include "src/analysis/liveness.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

bool has_product(const Object& root) {
  return contains(root, [](const Object& node) { return as_tensor_memory_gemm(node) != nullptr; });
}

Buffer tile_like(const Buffer& fragment) {
  return make_buffer(fragment->name + "_tmem", fragment->shape, fragment->dtype, Scope::TensorMemory, fragment.span());
}

/// The threads of a gemm, as its accumulator's layout has them.
int64_t group_of(const Gemm& gemm) {
  return gemm.c->buffer->layout->first_thread() << 16 | gemm.c->buffer->layout->thread_count();
}

/// Where the value of a fragment is up to date. Garbage is so everywhere.
enum Places : uint8_t { kNowhere = 0, kRegisters = 1, kTile = 2, kBoth = 3 };

/// Each gemm of a group commits to the next of a ring of mbarriers. There are enough that none has two commits under
/// way.
struct Commits {
  Buffer barriers;
  Buffer count;
  int64_t size;

  Stmt commit() const {
    const Expr place = address(barriers, {slot_for(load(count, {}), size)});
    return seq({commit_products(place), store(count, {}, load(count, {}) + 1)});
  }

  /// Before the first commit the count wraps, to a phase that a new barrier has ended.
  Stmt wait(int64_t pending) const {
    const Expr last = load(count, {}) - make_int(DType::UInt32, pending + 1);
    return perform("mbarrier_wait_parity", {address(barriers, {slot_for(last, size)}), parity_for(last, size)});
  }
};

class AccumulatorPlacer {
 public:
  AccumulatorPlacer(const Launch& launch, PassContext& context)
      : launch_(launch), context_(context), uniformity_(launch) {
    choose_residents();
  }

  Stmt place() {
    State state(twins_.size(), kBoth);
    const Stmt body = in_block(launch_.body, state);
    Stmts start;
    Stmts setup;
    for (const Twin& twin : twins_) start.emplace_back(Alloc{twin.tile}, twin.fragment.span());
    for (const auto& [group, commits] : commits_) {
      start.insert(start.end(), {Alloc{commits.barriers}, Alloc{commits.count}, store(commits.count, {}, 0)});
      setup.push_back(unrolled("slot", commits.size, [&barriers = commits.barriers](const Expr& slot) {
        return perform("mbarrier_init", {address(barriers, {slot}), 1});
      }));
    }
    return seq({seq(start), only_if(equal(launch_.thread_var, 0), seq({seq(setup), perform("fence_proxy_async")})),
                perform("sync_threads"), body});
  }

 private:
  /// A fragment that has columns of its own.
  struct Twin {
    Buffer fragment;
    Buffer tile;
  };
  using State = std::vector<uint8_t>;  ///< the Places of each twin
  using Twins = std::vector<size_t>;

  void choose_residents() {
    std::vector<Buffer> fragments;
    std::map<int64_t, int64_t> largest;
    std::map<int64_t, uint64_t> gemms;
    for_each<Seq>(seq({launch_.body, Seq{}, perform("sync_warp")}), [&](const Seq& block, const Object&) {
      for (const Stmt& item : block.seq) {
        if (const Gemm* gemm = as_tensor_memory_gemm(item)) {
          uint64_t& most = gemms[group_of(*gemm)];
          most = std::max<uint64_t>(most, std::ranges::count_if(block.seq, as_tensor_memory_gemm));
        }
      }
    });
    for_each<Gemm>(launch_.body, [&](const Gemm& gemm, const Object& node) {
      if (as_tensor_memory_gemm(node) == nullptr) return;
      int64_t columns = 0;
      for (const Buffer& operand : {gemm.c->buffer, gemm.a->buffer}) {
        if (is_shared(operand->scope)) continue;
        columns += tensor_columns(operand);
        if (std::ranges::count(fragments, operand.get(), &Buffer::get) == 0) fragments.push_back(operand);
      }
      largest[group_of(gemm)] = std::max(largest[group_of(gemm)], columns);
    });
    int64_t wanted = 0;
    for (const Buffer& fragment : fragments) wanted += tensor_columns(fragment);
    const auto has_view = [&](const Buffer& fragment) {
      return contains(launch_.body, [&](const Object& node) {
        return node.as<View>() != nullptr && node.as<View>()->buffer->data.same_as(fragment->data);
      });
    };
    const bool all_stay = wanted <= kTensorColumns && std::ranges::none_of(fragments, has_view);
    int64_t room = kTensorColumns;
    for (const auto& [group, columns] : largest) {
      room -= all_stay ? 0 : columns;
      const auto size = static_cast<int64_t>(std::bit_ceil(2 * std::max<uint64_t>(gemms[group], 1)));
      commits_[group] = {temporary("gemm_barriers", {size}, DType::UInt64, Scope::SharedDynamic),
                         temporary("gemms_started", {}, DType::UInt32, Scope::Local), size};
    }
    for (const Buffer& fragment : fragments) {
      const bool stays = !has_view(fragment) && tensor_columns(fragment) <= room;
      context_.remark(fragment.span(),
                      fmt::format("'{}' {}", fragment->name,
                                  stays ? fmt::format("has {} columns of tensor memory", tensor_columns(fragment))
                                        : "is in tensor memory only while it is multiplied"));
      if (!stays) continue;
      room -= tensor_columns(fragment);
      twins_.push_back({fragment, tile_like(fragment)});
    }
  }

  Twins touched_by(const Object& root) const {
    Twins touched;
    for (size_t twin = 0; twin < twins_.size(); ++twin) {
      if (touches_storage(root, twins_[twin].fragment)) touched.push_back(twin);
    }
    return touched;
  }

  /// The copy, if any, after which the value is in all of `places`.
  Stmt bring(size_t twin, uint8_t places, State& state) const {
    const auto& [fragment, tile] = twins_[twin];
    const int missing = places & ~state[twin];
    state[twin] |= places;
    if (missing == kNowhere) return {};
    return missing == kTile ? Copy{whole(fragment), whole(tile)} : Copy{whole(tile), whole(fragment)};
  }

  Stmt bring_all(const Twins& twins, const State& places, State& state) const {
    Stmts copies;
    for (const size_t twin : twins) {
      copies.push_back(bring(twin, places[twin], state));
      state[twin] = places[twin];
    }
    return seq(copies);
  }

  Stmt in_block(const Stmt& block, State& state) {
    const Stmts items = statements_of(block);
    Stmts result;
    for (size_t at = 0; at < items.size(); ++at) {
      const Stmt set = set_before_gemm(items, at, state);
      result.push_back(with_default_span(set ? set : in_statement(items[at], state), items[at].span()));
    }
    for (size_t twin = 0; twin < twins_.size(); ++twin) {
      const auto defines = [&](const Stmt& item) {
        return item.kind() == NodeKind::Alloc && mentions(item, twins_[twin].fragment);
      };
      if (std::ranges::any_of(items, defines)) state[twin] = kBoth;
    }
    return seq(result);
  }

  Stmt in_statement(const Stmt& stmt, State& state) {
    if (const Gemm* gemm = as_tensor_memory_gemm(stmt)) return multiply(*gemm, state);
    const auto* step = stmt.as<Evaluate>();
    if (step != nullptr && is_call_with(step->value, Trait::AwaitsProducts))
      return commits_.at(last_group_).wait(immediate(*step->value.as<Call>(), 0));
    if (!has_product(stmt)) return seq({before_threads_use(stmt, state), stmt});
    Stmts before;
    for_each_child(stmt, [&](const Object& head) {
      if (is_expr(head.kind())) before.push_back(before_threads_use(head, state));
    });
    return seq({seq(before), stmt.kind() == NodeKind::If ? in_branch(stmt, state) : in_loop(stmt, state)});
  }

  Stmt before_threads_use(const Object& user, State& state) const {
    const Stmt stmt = is_stmt(user.kind()) ? Stmt(user.get()) : Stmt();
    Stmts copies;
    for (const size_t twin : stmt&& jumps_out(stmt) ? at_jumps_ : Twins())
      copies.push_back(bring(twin, kRegisters, state));
    for (const size_t twin : touched_by(user)) {
      const Buffer& fragment = twins_[twin].fragment;
      if (!stmt || !overwritten_by(stmt).same_as(fragment)) copies.push_back(bring(twin, kRegisters, state));
      if (writes_storage(user, fragment)) state[twin] = kRegisters;
    }
    return seq(copies);
  }

  /// A branch that sets an accumulator where its gemm does not clear it stores it at once, so that its registers are
  /// free on the other path. Null for any other statement.
  Stmt set_before_gemm(const Stmts& items, size_t at, State& state) const {
    const auto* branch = items[at].as<If>();
    if (branch == nullptr || branch->else_case || has_product(items[at]) || jumps_out(items[at]) ||
        !uniformity_.is_uniform(branch->condition))
      return {};
    const Twins touched = touched_by(items[at]);
    if (touched.size() != 1) return {};
    const size_t twin = touched.front();
    const Buffer& fragment = twins_[twin].fragment;
    const auto next = std::find_if(items.begin() + static_cast<ptrdiff_t>(at) + 1, items.end(), [&](const Stmt& item) {
      return touches_storage(item, fragment) || jumps_out(item);
    });
    const Gemm* gemm = next != items.end() ? as_tensor_memory_gemm(*next) : nullptr;
    if (gemm == nullptr || !gemm->c->buffer.same_as(fragment) || !is_arithmetic(gemm->clear_accum) ||
        !overwritten_by(branch->then_case).same_as(fragment) || reads_storage(branch->condition, fragment))
      return {};
    const auto defines_clear = [&](const Stmt& item) {
      return contains(item,
                      [&](const Object& node) {
                        return node.kind() == NodeKind::VarNode && mentions(gemm->clear_accum, node);
                      }) &&
             (item.kind() == NodeKind::Let || item.kind() == NodeKind::Atomic);
    };
    if (std::any_of(items.begin() + static_cast<ptrdiff_t>(at), next, defines_clear)) return {};
    State set = state;
    set[twin] = kRegisters;
    const auto unless_cleared = [&](const Stmt& copy) {
      return copy ? only_if(logical_not(gemm->clear_accum), copy) : copy;
    };
    const Stmt otherwise = unless_cleared(bring(twin, kTile, state));
    state[twin] = kTile;
    return If{branch->condition, seq({branch->then_case, unless_cleared(bring(twin, kTile, set))}),
              is_empty(otherwise) ? Stmt() : otherwise};
  }

  /// Only the threads of a fragment can move it, so where the threads part, it is in their registers.
  Stmt in_branch(const Stmt& stmt, State& state) {
    const If& branch = *stmt.as<If>();
    const Twins twins = jumps_out(stmt) ? with_those_at_jumps(touched_by(stmt)) : touched_by(stmt);
    const bool parts = !uniformity_.is_uniform(branch.condition);
    Stmts before;
    for (const size_t twin : parts ? twins : Twins()) before.push_back(bring(twin, kRegisters, state));
    State other = state;
    const Stmt then_case = in_block(branch.then_case, state);
    const Stmt else_case = in_block(branch.else_case, other);
    State joined = state;
    for (const size_t twin : twins) {
      joined[twin] &= parts ? uint8_t{kRegisters} : other[twin];
      if (joined[twin] == kNowhere) joined[twin] = parts ? uint8_t{kRegisters} : state[twin];
    }
    const Stmt otherwise = seq({else_case, bring_all(twins, joined, other)});
    return seq({seq(before), Stmt(If{branch.condition, seq({then_case, bring_all(twins, joined, state)}),
                                     is_empty(otherwise) ? Stmt() : otherwise},
                                  stmt.span())});
  }

  Twins with_those_at_jumps(Twins twins) const {
    for (const size_t twin : at_jumps_) {
      if (std::ranges::count(twins, twin) == 0) twins.push_back(twin);
    }
    return twins;
  }

  /// Between iterations a value is where the body leaves it, or in registers if the loop can be left in other ways.
  Stmt in_loop(const Stmt& stmt, State& state) {
    const Twins twins = touched_by(stmt);
    Stmts before;
    const Stmt result = map_child_stmts(stmt, [&](const Stmt& body) {
      const bool is_plain = stmt.kind() == NodeKind::For && !jumps_out(body);
      const Twins outer = std::exchange(at_jumps_, is_plain ? Twins() : twins);
      State between = state;
      if (is_plain) in_block(body, between);
      for (const size_t twin : is_plain ? Twins() : twins) {
        const auto defines = [&](const Object& node) {
          return node.kind() == NodeKind::Alloc && mentions(node, twins_[twin].fragment);
        };
        between[twin] = contains(body, defines) ? kBoth : kRegisters;
      }
      before.push_back(bring_all(twins, between, state));
      const Stmt placed = in_block(body, state);
      at_jumps_ = outer;
      return seq({placed, bring_all(twins, between, state)});
    });
    return seq({seq(before), result});
  }

  Stmt multiply(const Gemm& gemm, State& state) {
    const Commits& commits = commits_.at(last_group_ = group_of(gemm));
    TileProduct product(gemm);
    Stmts before{before_threads_use(gemm.clear_accum, state)};
    Stmts after;
    const auto in_tensor_memory = [&](Address& operand, bool is_result) {
      const Buffer fragment = operand.buffer;
      const Expr is_read = is_result ? logical_not(gemm.clear_accum) : make_bool(true);
      const auto twin =
          std::ranges::find(twins_, fragment.get(), [](const Twin& known) { return known.fragment.get(); });
      if (twin != twins_.end()) {
        const size_t index = twin - twins_.begin();
        if (const Stmt copy = bring(index, kTile, state)) before.push_back(only_if(is_read, copy));
        if (is_result) state[index] = kTile;
        operand.buffer = twin->tile;
        return;
      }
      const Buffer tile = operand.buffer = tile_like(fragment);
      before.insert(before.end(), {Alloc{tile}, only_if(is_read, Copy{whole(fragment), whole(tile)})});
      if (is_result) after.emplace_back(Copy{whole(tile), whole(fragment)});
      after.push_back(release_tile(tile));
    };
    in_tensor_memory(product.c, true);
    if (!is_shared(gemm.a->buffer->scope)) in_tensor_memory(product.a, false);
    // This read brings a barrier before the product, so that no thread is a lap of the commits behind.
    before.push_back(hold_tile(product.c.buffer));
    const Stmt wait = gemm.async && after.empty() ? Stmt() : seq({commits.wait(0), hold_shared_operands(gemm)});
    return seq({seq(before), product.as_op(), commits.commit(), wait, seq(after)});
  }

  const Launch& launch_;
  PassContext& context_;
  Uniformity uniformity_;
  std::vector<Twin> twins_;
  std::map<int64_t, Commits> commits_;
  int64_t last_group_ = 0;  ///< a wait follows its group's gemm in the text
  Twins at_jumps_;          ///< those that must be in registers at a break or a continue
};

}  // namespace

/// Gives the accumulator of each gemm that works in tensor memory, and its A if that is a fragment, a twin there. A
/// value stays there from gemm to gemm, and moves to registers only for the statements that work on it.
Pass place_accumulators() {
  return {.name = "PlaceAccumulators",
          .summary = "keeps accumulators in tensor memory, and copies them to registers where threads use them",
          .needs = {Form::Tile},
          .changes_rounding = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return rewrite_bottom_up<Launch>(func, [&](const Launch& launch, const Stmt& unchanged) {
              if (!has_product(unchanged)) return unchanged;
              Launch result = launch;
              result.body = with_default_span(AccumulatorPlacer(launch, context).place(), unchanged.span());
              return Stmt(std::move(result), unchanged.span());
            });
          })};
}

}  // namespace tilec::cuda
