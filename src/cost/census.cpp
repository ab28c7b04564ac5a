#include "src/cost/census.h"

#include "src/analysis/accesses.h"
#include "src/cost/requests.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cost {
namespace {

// The cycles between one instruction of a warp and its next.
constexpr double kArithmeticCycles = 2;
constexpr double kRequestCycles = 4;
constexpr double kShuffleCycles = 8;
constexpr double kBarrierCycles = 40;
/// The toolchain unrolls a loop with no barrier about this often, and starts the copies' loads together.
constexpr double kToolchainUnrolling = 4;
constexpr double kIntegerDivisionInstructions = 20;

/// The instructions of a function: as the special-function unit gives it, and exactly.
struct Function {
  std::string_view name;
  double fast;
  double exact;
};

constexpr Function kFunctions[] = {
    {"exp2", 1, 4}, {"exp", 2, 8},   {"log2", 1, 22}, {"log", 2, 22},   {"log10", 2, 22},  {"log1p", 25, 25},
    {"sqrt", 1, 8}, {"rsqrt", 1, 4}, {"tanh", 1, 18}, {"sin", 2, 28},   {"cos", 2, 28},    {"sigmoid", 4, 17},
    {"tan", 5, 35}, {"pow", 3, 65},  {"erf", 22, 22}, {"atan", 20, 25}, {"atan2", 30, 40}, {"fmod", 30, 30},
};
constexpr Function kDivision{"", 2, 9};

constexpr double Tally::* kCounts[] = {
    &Tally::instructions,    &Tally::lanes,      &Tally::path,          &Tally::special,
    &Tally::exact,           &Tally::float64,    &Tally::shuffles,      &Tally::requests,
    &Tally::fewest_requests, &Tally::passes,     &Tally::least_passes,  &Tally::read_sectors,
    &Tally::written_sectors, &Tally::read_bytes, &Tally::written_bytes, &Tally::engine_bytes,
    &Tally::atomics,         &Tally::waits,      &Tally::products};

bool has_barrier(const Stmt& stmt) {
  return contains(stmt, [](const Object& node) {
    return node.as<Call>() != nullptr && node.as<Call>()->op->effect >= Effect::Issue;
  });
}

class TileCounter final : public Sampler {
 public:
  TileCounter(const Started& started, int64_t block, Census& census) : Sampler(started, block), census_(census) {}

 private:
  double volume_of(const Exprs& extents) {
    double volume = 1;
    for (const Expr& extent : extents) volume *= static_cast<double>(evaluate(extent).at(threads().first()));
    return volume;
  }

  void count_transfer(const Stmt& stmt, const Region& src, const Region& dst) {
    const bool writes = dst->buffer->scope == Scope::Global;
    const Region& tensor = writes ? dst : src;
    const double bytes = weight() * volume_of(tensor->extents) * static_cast<double>(bytes_of(tensor->buffer->dtype));
    Tally& tally = census_.at(stmt.span(), tensor->buffer);
    tally.engine_bytes += bytes;
    (writes ? tally.written_bytes : tally.read_bytes) += bytes;
  }

  void reach(const Stmt& stmt) override {
    if (const auto* gemm = stmt.as<Gemm>()) {
      const Expr& depth = gemm->a->extents[gemm->a->extents.size() - (gemm->transpose_a ? 2 : 1)];
      Tally& tally = census_.at(stmt.span(), {});
      tally.products += weight() * 2 * volume_of(gemm->c->extents) * volume_of({depth});
      tally.variant = gemm->dispatch;
      tally.operand_bits = 8 * bytes_of(gemm->a->buffer->dtype);
    }
    // The threads' own asynchronous copies show in the final form.
    const auto* copy = stmt.as<Copy>();
    if (copy != nullptr && copy->async && (copy->barrier || copy->dst->buffer->scope == Scope::Global))
      count_transfer(stmt, copy->src, copy->dst);
    if (const auto* sum = stmt.as<TileAtomic>(); sum != nullptr && is_shared(sum->src->buffer->scope) &&
                                                 sum->dst->buffer->scope == Scope::Global && !sum->dispatch.empty())
      count_transfer(stmt, sum->src, sum->dst);
  }

  Census& census_;
};

class ThreadCounter final : public Sampler {
 public:
  ThreadCounter(const Started& started, int64_t block, const BufferMap& tensors, const PassContext& context,
                Census& census)
      : Sampler(started, block),
        tensors_(tensors),
        target_(context.target),
        has_fast_math_(context.enabled("tl.enable_fast_math") ||
                       std::ranges::count(context.compile_flags, "--use_fast_math") > 0),
        census_(census) {}

 private:
  /// A stretch of code whose loads are all started before the first is awaited.
  struct Round {
    Span loop;
    double weight = 1;
    bool has_load = false;
  };

  void start_iteration(const Stmt& loop) override {
    if (loops_.empty() || !loops_.back().first.same_as(loop)) loops_.emplace_back(loop, round_);
    const auto* counted = loop.as<For>();
    const bool is_unrolled = counted != nullptr && !has_barrier(loop) && !jumps_out(counted->body);
    round_ = {loop.span(), weight() / (is_unrolled ? kToolchainUnrolling : 1)};
    census_.most_trips = std::max(census_.most_trips, trips_[loop.get()] += weight());
  }

  void leave_loop(const Stmt& loop) override {
    if (loops_.empty() || !loops_.back().first.same_as(loop)) return;
    round_ = {loops_.back().second.loop, weight()};
    loops_.pop_back();
  }

  void reach(const Stmt& stmt) override {
    span_ = stmt.span();
    if (const auto* store = stmt.as<Store>()) {
      count(store->value, true);
      count_access(store->buffer, store->indices, {.writes = true});
    } else if (const auto* atomic = stmt.as<Atomic>()) {
      count(atomic->value, true);
      count_access(atomic->buffer, atomic->indices, {.writes = true, .is_atomic = true});
    } else if (const auto* let = stmt.as<Let>()) {
      count(let->value, !is_arithmetic(let->value));
    } else if (const auto* effect = stmt.as<Evaluate>()) {
      count(effect->value, false);
    }
  }

  /// Calls `visit` with the threads of each warp that has any.
  void for_each_warp(FunctionRef<void(std::span<const int>)> visit) const {
    const std::vector<int> all = threads().list();
    for (auto first = all.begin(); first != all.end();) {
      const auto end = std::lower_bound(first, all.end(), (*first / target_.warp_size + 1) * target_.warp_size);
      visit({first, end});
      first = end;
    }
  }

  /// Gives how many there are in the block.
  double add_instructions(double count, double cycles = kArithmeticCycles, const Buffer& buffer = {}) {
    double warps = 0;
    for_each_warp([&](std::span<const int>) { ++warps; });
    Tally& tally = census_.at(span_, buffer);
    tally.instructions += weight() * count * warps;
    tally.lanes += weight() * count * threads().count();
    tally.path += weight() * count * cycles;
    return weight() * count * warps;
  }

  void add_function(const Function& function, DType dtype) {
    const bool is_wide = dtype == DType::Float64;
    const double count = is_wide ? 2 * function.exact : has_fast_math_ ? function.fast : function.exact;
    const double instructions = add_instructions(count);
    Tally& tally = census_.at(span_, {});
    tally.special += instructions / count;
    (is_wide ? tally.float64 : tally.exact) += is_wide ? instructions : instructions * (1 - function.fast / count);
  }

  void count_operator(const Binary& binary, bool is_data) {
    const DType dtype = binary.a.dtype();
    const bool is_by_constant = constant_of(binary.b) || binary.b.kind() == NodeKind::FloatImm;
    if (binary.op == BinaryOp::Div) return add_function(kDivision, dtype);
    if (binary.op >= BinaryOp::FloorDiv && binary.op <= BinaryOp::TruncMod && !is_by_constant && is_data) {
      census_.at(span_, {}).exact += add_instructions(kIntegerDivisionInstructions);
      return;
    }
    // A sum is fused with the product before it.
    const auto is_product = [](const Expr& term) {
      return term.as<Binary>() != nullptr && term.as<Binary>()->op == BinaryOp::Mul;
    };
    if (binary.op <= BinaryOp::Sub && (is_product(binary.a) || is_product(binary.b))) return;
    const double instructions = is_data || is_float(dtype) ? add_instructions(1) : 0;
    if (dtype == DType::Float64) census_.at(span_, {}).float64 += instructions;
  }

  void count_call(const Call& applied) {
    const Op& op = *applied.op;
    const auto* function = std::ranges::find(kFunctions, op.name, &Function::name);
    if (function != std::end(kFunctions)) return add_function(*function, applied.dtype);
    if (op.effect == Effect::Convergent) {
      const double shuffles = add_instructions(1, kShuffleCycles);
      census_.at(span_, {}).shuffles += shuffles;
    } else if (op.effect == Effect::Barrier) {
      add_instructions(1, kBarrierCycles);
      round_ = {round_.loop, weight()};
    } else if (op.is_narrow || op.has(Trait::MovesRun)) {
      count_move(applied);
    } else if (op.name != "reinterpret" && !op.has(Trait::HoldsOperand)) {
      add_instructions(1);
    }
  }

  void count_move(const Call& applied) {
    const Op& op = *applied.op;
    const int64_t size = applied.args.size() > 2 ? constant_of(applied.args[2]).value_or(0) : 0;
    for (size_t n = 0; n < applied.args.size(); ++n) {
      const auto* place = applied.args[n].as<Address>();
      if (place == nullptr) continue;
      const int64_t width = op.has(Trait::MovesRun)                  ? size * bytes_of(place->buffer->dtype)
                            : op.effect == Effect::Issue && size > 0 ? size
                                                                     : target_.vector_bytes;
      count_access(place->buffer, place->indices,
                   {width, op.use_of(n) != ArgUse::Reads, op.has(Trait::AddsAtomically)});
    }
  }

  /// The arithmetic of indices and conditions is mostly moved out of loops, and counts as one instruction for each
  /// access.
  void count(const Expr& expr, bool is_data) {
    if (const auto* load = expr.as<Load>()) return count_access(load->buffer, load->indices, {});
    if (const auto* choice = expr.as<Select>()) {
      add_instructions(1);
      count(choice->condition, false);
      const Values condition = evaluate(choice->condition);
      where(condition, true, [&] { count(choice->true_value, is_data); });
      return where(condition, condition.is_guess, [&] { count(choice->false_value, is_data); });
    }
    if (expr.kind() == NodeKind::Address) return;
    for_each_child(expr, [&](const Object& operand) { count(Expr(operand.get()), is_data); });
    if (const auto* binary = expr.as<Binary>()) count_operator(*binary, is_data);
    if (const auto* applied = expr.as<Call>()) count_call(*applied);
    if (const auto* conversion = expr.as<Cast>(); conversion != nullptr && is_data) {
      const double instructions = add_instructions(1);
      if (conversion->dtype == DType::Float64 || conversion->value.dtype() == DType::Float64)
        census_.at(span_, {}).float64 += 4 * instructions;
    }
  }

  struct Request {
    int64_t width = 0;  ///< in bytes; 0 for one element
    bool writes = false;
    bool is_atomic = false;
  };

  void count_access(const Buffer& buffer, const Exprs& indices, Request request) {
    for (const Expr& index : indices) count(index, false);
    if (buffer->scope >= Scope::Local || indices.size() != 1) return;
    const auto owner =
        std::ranges::find(tensors_, buffer->data.get(), [](const auto& entry) { return entry.second->data.get(); });
    const Buffer& declared = owner != tensors_.end() ? owner->second : buffer;
    if (request.width == 0) request.width = bytes_of(buffer->dtype);
    const double requests = add_instructions(2, kRequestCycles / 2, declared) / 2;
    Tally& tally = census_.at(span_, declared);
    tally.requests += requests;
    const Values index = evaluate(indices.front());
    const int first = threads().first();
    if (lane())
      tally.is_split |= evaluate(substitute(indices.front(), lane(), lane() + 1)).at(first) == index.at(first) + 1;
    std::vector<int64_t> addresses;
    for_each_warp([&](std::span<const int> warp) {
      addresses.clear();
      for (const int thread : warp)
        addresses.push_back(buffer->byte_offset + index.at(thread) * bytes_of(buffer->dtype));
      is_shared(buffer->scope) ? add_banks(tally, addresses, request) : add_sectors(tally, addresses, request);
    });
    if (buffer->scope != Scope::Global || request.writes || std::exchange(round_.has_load, true)) return;
    tally.waits += round_.weight;
    if (round_.loop) tally.loop = round_.loop;
  }

  void add_banks(Tally& tally, std::span<const int64_t> addresses, const Request& request) const {
    const BankUse use = bank_use(addresses, request.width);
    tally.passes += weight() * static_cast<double>(use.passes);
    tally.least_passes += weight() * static_cast<double>(use.least_passes);
    tally.fewest_requests += weight() * static_cast<double>(request.width) / static_cast<double>(target_.vector_bytes);
  }

  void add_sectors(Tally& tally, std::span<const int64_t> addresses, const Request& request) const {
    const SectorUse use = sector_use(addresses, request.width);
    const auto add = [&](double& total, int64_t count) { total += weight() * static_cast<double>(count); };
    add(request.writes ? tally.written_sectors : tally.read_sectors, use.sectors);
    add(request.writes ? tally.written_bytes : tally.read_bytes, use.bytes);
    add(tally.passes, use.lines);
    add(tally.least_passes, ceil_divide(use.bytes, kLineBytes));
    add(tally.atomics, request.is_atomic ? std::ssize(addresses) : 0);
    const bool is_broadcast = use.bytes < std::ssize(addresses) * request.width;
    tally.fewest_requests +=
        weight() * (is_broadcast ? 1 : static_cast<double>(request.width) / static_cast<double>(target_.vector_bytes));
  }

  const BufferMap& tensors_;
  const Target& target_;
  bool has_fast_math_;
  Census& census_;
  Span span_;
  Round round_;
  std::vector<std::pair<Stmt, Round>> loops_;  ///< each with the round that it interrupted
  std::unordered_map<const Node*, double> trips_;
};

void run(Sampler&& sampler, Census& census) {
  sampler.run();
  census.has_guessed_trips = census.has_guessed_trips || sampler.has_guessed_trips();
}

}  // namespace

Tally& Census::at(const Span& span, const Buffer& buffer) {
  const auto [place, is_new] = places_.try_emplace(
      {span ? span.file() : nullptr, span.line(), buffer ? buffer->name : std::string()}, tallies.size());
  return is_new ? tallies.emplace_back(Tally{span, buffer}) : tallies[place->second];
}

void Census::scale(double factor) {
  for (Tally& tally : tallies) {
    for (const auto count : kCounts) tally.*count *= factor;
  }
  most_trips *= factor;
}

double Census::sum(double Tally::* count) const {
  double total = 0;
  for (const Tally& tally : tallies) total += tally.*count;
  return total;
}

void count_tiles(const Started& started, int64_t block, Census& census) {
  run(TileCounter(started, block, census), census);
}

void count_threads(const Started& started, int64_t block, const BufferMap& tensors, const PassContext& context,
                   Census& census) {
  run(ThreadCounter(started, block, tensors, context, census), census);
}

}  // namespace tilec::cost
