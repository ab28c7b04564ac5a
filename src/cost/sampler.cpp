#include "src/cost/sampler.h"

#include "src/interp/lane_ops.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cost {
namespace {

using interp::Lanes;

constexpr int64_t kSamples = 4;
/// Deeper in a nest of loops, one iteration stands for all.
constexpr int64_t kMostVisits = 256;
constexpr double kGuessedTrips = 8;
constexpr uint64_t kGuessedRange = 1021;

}  // namespace

Sampler::Sampler(const Started& started, int64_t block)
    : launch_(*started.launch.as<Launch>()), host_(started.values), threads_(0, static_cast<int>(launch_.threads)) {
  for (size_t axis = 0; axis < launch_.block_vars.size(); block /= started.grid[axis++])
    known_[launch_.block_vars[axis].get()] = {{static_cast<uint64_t>(block % started.grid[axis])}};
  known_[launch_.thread_var.get()] = for_each_thread(DType::Int32, false, [](int thread) { return thread; });
}

Sampler::Values Sampler::for_each_thread(DType dtype, bool is_guess, FunctionRef<int64_t(int)> value) const {
  Values result{std::vector<uint64_t>(launch_.threads), dtype, is_guess};
  threads_.for_each([&](int thread) { result.bits[thread] = Scalar::from_int(dtype, value(thread)).bits; });
  return result;
}

Sampler::Values Sampler::combine(BinaryOp op, Values a, Values b, DType result) const {
  const bool is_guess = a.is_guess || b.is_guess;
  if (a.bits.size() == 1 && b.bits.size() == 1)
    return {{apply(op, {a.dtype, a.bits[0]}, {b.dtype, b.bits[0]}).bits}, result, is_guess};
  for (Values* operand : {&a, &b}) operand->bits.resize(launch_.threads, uint64_t{operand->bits[0]});
  interp::apply_binary(op, a.dtype, threads_, a.bits.data(), a.bits.data(), b.bits.data());
  return {std::move(a.bits), result, is_guess};
}

Sampler::Values Sampler::guess_load(const Load& load) {
  const DType dtype = load.buffer->dtype;
  if (const auto stored = known_.find(load.buffer->data.get()); stored != known_.end() && stored->second.dtype == dtype)
    return {stored->second.bits, dtype, true};
  std::vector<Values> indices;
  for (const Expr& index : load.indices) indices.push_back(evaluate(index));
  return for_each_thread(dtype, true, [&](int thread) {
    uint64_t mixed = 1;
    for (const Values& index : indices) mixed = (mixed + index.at(thread)) * 0x9E3779B97F4A7C15 >> 32;
    return static_cast<int64_t>(mixed % kGuessedRange);
  });
}

Sampler::Values Sampler::evaluate(const Expr& expr) {
  const DType dtype = expr.dtype();
  if (is_float(dtype) || dtype == DType::Handle || dtype == DType::Void) return {.is_guess = true};
  if (const auto* constant = expr.as<IntImm>()) return {{Scalar::from_int(dtype, constant->value).bits}, dtype};
  if (expr.kind() == NodeKind::VarNode) {
    if (const auto found = known_.find(expr.get()); found != known_.end()) return found->second;
    return host_.has(expr) ? Values{{host_.evaluate(expr).bits}, dtype} : Values{{0}, dtype, true};
  }
  if (const auto* binary = expr.as<Binary>())
    return combine(binary->op, evaluate(binary->a), evaluate(binary->b), dtype);
  if (const auto* load = expr.as<Load>()) return guess_load(*load);
  if (const auto* choice = expr.as<Select>()) {
    const std::array parts{evaluate(choice->condition), evaluate(choice->true_value), evaluate(choice->false_value)};
    return for_each_thread(dtype, std::ranges::any_of(parts, &Values::is_guess),
                           [&](int thread) { return parts[parts[0].at(thread) != 0 ? 1 : 2].at(thread); });
  }
  // A call, such as a shuffle, is taken to be like its first argument.
  const auto* applied = expr.as<Call>();
  const auto* unary = expr.as<Unary>();
  if (applied != nullptr && applied->args.empty()) return {{0}, dtype, true};
  Values value = evaluate(applied != nullptr ? applied->args[0] : unary != nullptr ? unary->a : expr.as<Cast>()->value);
  for (uint64_t& bits : value.bits) {
    const Scalar converted = Scalar{value.dtype, bits}.cast(dtype);
    bits = (unary != nullptr ? apply(unary->op, converted) : converted).bits;
  }
  return {std::move(value.bits), dtype, value.is_guess || applied != nullptr};
}

// A condition on data is taken to hold, as most guards do.
void Sampler::where(const Values& condition, bool value, FunctionRef<void()> work) {
  const auto is_chosen = [&](int thread) { return (condition.is_guess || condition.at(thread) != 0) == value; };
  const Lanes others = threads_.filter([&](int thread) { return !is_chosen(thread); });
  threads_ = threads_.filter(is_chosen);
  const bool was_under_guess = std::exchange(is_under_guess_, is_under_guess_ || condition.is_guess);
  if (!threads_.empty()) work();
  is_under_guess_ = was_under_guess;
  threads_.merge(others);
}

void Sampler::visit_branch(const If& branch) {
  const Values condition = evaluate(branch.condition);
  if (!condition.is_guess || is_empty(branch.else_case)) {
    where(condition, true, [&] { visit(branch.then_case); });
    return where(condition, false, [&] { visit(branch.else_case); });
  }
  weight_ /= 2;
  for (const Stmt& side : {branch.then_case, branch.else_case}) where(condition, true, [&] { visit(side); });
  weight_ *= 2;
}

void Sampler::visit_iteration(const Stmt& loop, const Stmt& body, double weight, int64_t siblings) {
  const double outer_weight = std::exchange(weight_, weight_ * weight);
  const int64_t outer_visits = std::exchange(visits_, visits_ * siblings);
  Lanes outer_continued = std::exchange(continued_, {});
  const auto* counted = loop.as<For>();
  if (counted == nullptr || counted->kind == LoopKind::Serial || counted->kind == LoopKind::Pipelined)
    start_iteration(loop);
  const bool is_vector = counted != nullptr && counted->kind == LoopKind::Vectorized;
  const Var outer_lane = std::exchange(lane_, is_vector ? counted->var : Var());
  visit(body);
  lane_ = outer_lane;
  threads_.merge(std::exchange(continued_, std::move(outer_continued)));
  weight_ = outer_weight;
  visits_ = outer_visits;
}

void Sampler::visit_loop(const Stmt& stmt, const For& loop) {
  const Values first = evaluate(loop.min);
  const Values extent = evaluate(loop.extent);
  has_guessed_trips_ = has_guessed_trips_ || extent.is_guess;
  int64_t trips = extent.is_guess ? static_cast<int64_t>(kGuessedTrips) : 0;
  if (!extent.is_guess) threads_.for_each([&](int thread) { trips = std::max(trips, extent.at(thread)); });
  const int64_t samples = std::min(trips, visits_ * kSamples > kMostVisits ? 1 : kSamples);
  for (int64_t sample = 0; sample < samples; ++sample) {
    // Each lies near the middle of its share of the loop, and they differ in their low bits.
    const int64_t middle = static_cast<int64_t>((static_cast<double>(sample) + 0.5) * static_cast<double>(trips) /
                                                static_cast<double>(samples));
    const int64_t trip = trips < 4 * kSamples ? middle : middle / kSamples * kSamples + sample;
    const Values number{{Scalar::from_int(first.dtype, trip).bits}, first.dtype};
    known_[loop.var.get()] = combine(BinaryOp::Add, first, number, first.dtype);
    where(combine(BinaryOp::Lt, number, extent, DType::Bool), true, [&] {
      visit_iteration(stmt, loop.body, static_cast<double>(trips) / static_cast<double>(samples), samples);
    });
  }
}

void Sampler::visit_jump(const Jump& jump) {
  if (is_under_guess_) return;
  if (jump.kind != JumpKind::Return) (jump.kind == JumpKind::Break ? broken_ : continued_).merge(threads_);
  threads_.clear();
}

void Sampler::visit(const Stmt& stmt) {
  if (!stmt || threads_.empty()) return;
  if (const auto* block = stmt.as<Seq>()) {
    for (const Stmt& item : block->seq) visit(item);
  } else if (const auto* unordered = stmt.as<Unordered>()) {
    visit(unordered->body);
  } else if (const auto* branch = stmt.as<If>()) {
    visit_branch(*branch);
  } else if (const auto* jump = stmt.as<Jump>()) {
    visit_jump(*jump);
  } else if (stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While) {
    Lanes outer_broken = std::exchange(broken_, {});
    const auto* loop = stmt.as<For>();
    has_guessed_trips_ = has_guessed_trips_ || loop == nullptr;
    loop != nullptr ? visit_loop(stmt, *loop) : visit_iteration(stmt, stmt.as<While>()->body, kGuessedTrips, 1);
    threads_.merge(std::exchange(broken_, std::move(outer_broken)));
    if (loop == nullptr || loop->kind == LoopKind::Serial || loop->kind == LoopKind::Pipelined) leave_loop(stmt);
  } else {
    reach(stmt);
    const auto* store = stmt.as<Store>();
    if (const auto* let = stmt.as<Let>()) known_[let->var.get()] = evaluate(let->value);
    if (store != nullptr && store->buffer->scope == Scope::Local && is_int(store->buffer->dtype))
      known_[store->buffer->data.get()] = evaluate(store->value);
  }
}

}  // namespace tilec::cost
