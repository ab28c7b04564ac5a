#include "passes/build.h"
#include "passes/layout/layout_exprs.h"
#include "passes/variants/variants.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/layout/exchange.h"

namespace tilec {
namespace {

constexpr int64_t kWordBytes = 4;
/// A trip through shared memory costs a store and a load for each word, and a barrier that is worth this many more.
constexpr int64_t kAccessesInABarrier = 8;
/// An access to shared memory, which is what a shuffle is, takes the time of this many selections.
constexpr int64_t kSelectionsInAnAccess = 4;

/// Elements travel in the narrower of the two types.
DType travelling_type(const Copy& copy) {
  const DType from = copy.src->buffer->dtype;
  const DType to = copy.dst->buffer->dtype;
  return bytes_of(from) < bytes_of(to) ? from : to;
}

int64_t words_for(int64_t elements, DType dtype) { return (elements * bytes_of(dtype) + kWordBytes - 1) / kWordBytes; }

std::optional<std::vector<ExchangeRound>> rounds_of(const Copy& copy, const Site& site) {
  return exchange_within_warps(*copy.src->buffer->layout, *copy.dst->buffer->layout, site.target().warp_size);
}

/// Layout inference asks for it where no loop could reach both fragments.
Verdict is_asked_for(const Copy& copy, const Site& site) {
  if (copy.dispatch != kShuffleVariant) return Verdict::no({});
  const auto is_held_by_group = [&](const Region& region) {
    const std::optional<FragmentLayout>& layout = region->buffer->layout;
    return layout && is_whole(region) && layout->thread_count() == site.thread_count;
  };
  if (copy.async || !is_held_by_group(copy.src) || !is_held_by_group(copy.dst))
    return Verdict::no("it is not from one whole fragment of these threads to another");
  const DType dtype = travelling_type(copy);
  return dtype != DType::Bool && bytes_of(dtype) <= kWordBytes ? Verdict::yes()
                                                               : Verdict::no("its elements do not fill words");
}

Verdict beats_shared_memory(const Copy& copy, const Site& site) {
  const auto rounds = rounds_of(copy, site);
  if (!rounds) return Verdict::no("its elements do not stay within their warps");
  const DType dtype = travelling_type(copy);
  int64_t shuffles = 0;
  int64_t selections = 0;
  for (const ExchangeRound& round : *rounds) {
    if (!round.stays_in_thread) shuffles += words_for(std::ssize(round.sources), dtype);
    for (const ExchangeRound::Move& move : round.moves) selections += std::ssize(move.sources) - 1;
  }
  const int64_t accesses = words_for(copy.src->buffer->layout->register_count(), dtype) +
                           words_for(copy.dst->buffer->layout->register_count(), dtype) + kAccessesInABarrier;
  if (shuffles <= accesses && selections <= accesses * kSelectionsInAnAccess) return Verdict::yes();
  return Verdict::no("a trip through shared memory takes fewer instructions");
}

class ShuffleLowering {
 public:
  ShuffleLowering(const Copy& copy, const Site& site)
      : site_(site),
        from_(*copy.src->buffer->layout),
        to_(*copy.dst->buffer->layout),
        source_(site.registers(copy.src->buffer)),
        destination_(site.registers(copy.dst->buffer)),
        sent_(temporary("sent", {from_.register_count()}, travelling_type(copy), Scope::Local)) {}

  Stmt lower(const std::vector<ExchangeRound>& rounds) const {
    Stmts steps{Alloc{sent_}, loop("v", from_.register_count(), LoopKind::Vectorized,
                                   [&](const Expr& v) { return store(sent_, {v}, load(source_, {v})); })};
    for (const ExchangeRound& round : rounds) {
      const Exprs values = fetch(round, steps);
      for (const ExchangeRound::Move& move : round.moves) {
        const auto value_of = [&](int64_t source) {
          return values[std::ranges::find(round.sources, source) - round.sources.begin()];
        };
        const Expr wanted = register_for(from_, element_in(to_, site_.thread, move.destination));
        Expr chosen = value_of(move.sources.front());
        for (const int64_t source : std::span(move.sources).subspan(1))
          chosen = if_then_else(equal(wanted, source), value_of(source), chosen);
        steps.push_back(store(destination_, {move.destination}, chosen));
      }
    }
    return Unordered{seq(steps)};
  }

 private:
  /// What the round's lane has in each of the round's sources. Narrow elements share a word on their way.
  Exprs fetch(const ExchangeRound& round, Stmts& steps) const {
    Exprs values;
    for (const int64_t source : round.sources) values.push_back(load(sent_, {source}));
    if (round.stays_in_thread) return values;

    const DType dtype = sent_->dtype;
    const DType plain = bytes_of(dtype) == 1 ? DType::UInt8 : bytes_of(dtype) == 2 ? DType::UInt16 : DType::UInt32;
    const int64_t warp = site_.target().warp_size;
    const Exprs element = element_in(to_, site_.thread, round.moves.front().destination);
    const Expr lane = floormod(holder_for(from_, element, site_.thread), warp);
    const auto in_a_word = static_cast<size_t>(kWordBytes / bytes_of(dtype));
    for (size_t first = 0; first < values.size(); first += in_a_word) {
      const size_t end = std::min(first + in_a_word, values.size());
      const auto shift = [&](size_t n) {
        return make_int(DType::UInt32, static_cast<int64_t>(n - first) * bits_of(dtype));
      };
      Expr word = cast(DType::UInt32, reinterpreted(plain, values[first]));
      for (size_t n = first + 1; n < end; ++n)
        word = word | cast(DType::UInt32, reinterpreted(plain, values[n])) << shift(n);
      const Var received("received", DType::UInt32);
      steps.emplace_back(Let{call("shfl_sync", {word, lane, warp}), received});
      for (size_t n = first; n < end; ++n) values[n] = reinterpreted(dtype, cast(plain, received >> shift(n)));
    }
    return values;
  }

  static Expr reinterpreted(DType dtype, const Expr& value) {
    return value.dtype() == dtype ? value : call("reinterpret", {value}, dtype);
  }

  const Site& site_;
  const FragmentLayout& from_;
  const FragmentLayout& to_;
  Buffer source_;
  Buffer destination_;
  Buffer sent_;
};

Stmt lower_shuffles(const Copy& copy, const Site& site) {
  return ShuffleLowering(copy, site).lower(*rounds_of(copy, site));
}

}  // namespace

void add_shuffle_copy(Dispatcher& table, const std::string& target_kind) {
  table.add({.primitive = "copy",
             .target_kind = target_kind,
             .name = kShuffleVariant,
             .priority = 10,
             .when = {predicate("two-fragments", is_asked_for), predicate("within-warps", beats_shared_memory)},
             .lower = lowering(lower_shuffles)});
}

}  // namespace tilec
