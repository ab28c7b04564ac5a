#include "src/layout/algebra.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>

namespace tilec {
namespace {

using Digits = std::vector<Digit>;
using Shape = std::vector<int64_t>;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Splits the digits of `axis` that span `boundary`. False if one of them cannot be split there.
bool cut(Digits& digits, int axis, int64_t boundary) {
  for (auto digit = digits.begin(); digit != digits.end(); ++digit) {
    if (digit->axis != axis || boundary <= digit->stride || boundary >= digit->stride * digit->radix) continue;
    if (boundary % digit->stride != 0 || digit->radix % (boundary / digit->stride) != 0) return false;
    const Digit upper{axis, digit->radix / (boundary / digit->stride), boundary};
    digit->radix = boundary / digit->stride;
    digit = digits.insert(digit + 1, upper);
  }
  return true;
}

/// Adds a register digit to each axis that the digits do not yet cover.
FragmentLayout covering(const Shape& shape, const Digits& threads, Digits registers, int64_t first_thread) {
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    int64_t covered = 1;
    for (const Digit& digit : threads) covered *= digit.axis == axis ? digit.radix : 1;
    for (const Digit& digit : registers) covered *= digit.axis == axis ? digit.radix : 1;
    if (covered < shape[axis]) registers.push_back({axis, ceil_div(shape[axis], covered), covered});
  }
  return {shape, threads, registers, first_thread};
}

void drop_replicas(Digits& registers) {
  std::erase_if(registers, [](const Digit& digit) { return digit.axis == Digit::kReplica; });
}

/// Calls `visit` with each way of giving every axis a factor of `threads`.
void for_each_share(Shape& shares, size_t axis, int64_t threads, const std::function<void()>& visit) {
  if (axis == shares.size()) return visit();
  for (int64_t share = 1; share <= threads; ++share) {
    if (threads % share != 0) continue;
    shares[axis] = share;
    for_each_share(shares, axis + 1, threads / share, visit);
  }
}

}  // namespace

std::optional<FragmentLayout> project(const FragmentLayout& loop, const std::vector<Projection>& indices,
                                      const Shape& shape) {
  Digits threads = loop.threads();
  Digits registers = loop.registers();
  for (const Projection& index : indices) {
    if (index.axis == Digit::kReplica) continue;
    for (const int64_t boundary : {index.divisor, index.divisor * index.modulus}) {
      if (!cut(threads, index.axis, boundary) || !cut(registers, index.axis, boundary)) return std::nullopt;
    }
  }
  for (Digits* digits : {&threads, &registers}) {
    for (Digit& digit : *digits) {
      Digit moved{.radix = digit.radix};
      for (int axis = 0; axis < static_cast<int>(indices.size()) && digit.axis != Digit::kReplica; ++axis) {
        const Projection& index = indices[axis];
        const bool is_below_top = index.modulus == 0 || digit.stride < index.divisor * index.modulus;
        if (index.axis != digit.axis || digit.stride < index.divisor || !is_below_top) continue;
        if (moved.axis != Digit::kReplica) return std::nullopt;
        moved = {axis, digit.radix, digit.stride / index.divisor};
      }
      digit = moved;
    }
  }
  drop_replicas(registers);
  return covering(shape, threads, registers, loop.first_thread());
}

FragmentLayout without_axis(const FragmentLayout& layout, int axis) {
  std::vector<Projection> kept;
  Shape shape;
  for (int other = 0; other < layout.rank(); ++other) {
    if (other == axis) continue;
    kept.push_back({.axis = other});
    shape.push_back(layout.shape()[other]);
  }
  return *project(layout, kept, shape);
}

FragmentLayout transposed(const FragmentLayout& layout) {
  return *project(layout, {{.axis = 1}, {.axis = 0}}, {layout.shape()[1], layout.shape()[0]});
}

std::optional<FragmentLayout> loop_over(const FragmentLayout& tile, const std::vector<int>& axes,
                                        const Shape& extents) {
  for (int axis = 0; axis < tile.rank(); ++axis) {
    if (axes[axis] >= 0 && extents[axes[axis]] > tile.shape()[axis]) return std::nullopt;
    if (axes[axis] >= 0 && std::ranges::count(axes, axes[axis]) > 1) return std::nullopt;
  }
  Shape covered(extents.size(), 1);
  Digits threads;
  std::vector<size_t> idle;  // the digits that only step into the padding of an axis of extent 1
  for (const Digit& digit : tile.threads()) {
    if (digit.axis != Digit::kReplica && axes[digit.axis] < 0) {
      if (tile.shape()[digit.axis] > 1 || extents.empty()) return std::nullopt;
      idle.push_back(threads.size());
      threads.push_back({.radix = digit.radix});
      continue;
    }
    if (digit.axis != Digit::kReplica) {
      threads.push_back({axes[digit.axis], digit.radix, digit.stride});
      continue;
    }
    int64_t spare = digit.radix;
    for (int var = static_cast<int>(extents.size()) - 1; var >= 0; --var) {
      if (std::ranges::count(axes, var) > 0) continue;
      const int64_t share = std::gcd(spare, extents[var] / covered[var]);
      threads.push_back({var, share, covered[var]});
      covered[var] *= share;
      spare /= share;
    }
    threads.push_back({.radix = spare});
  }
  Digits registers;
  for (Digit digit : tile.registers()) {
    const int var = axes[digit.axis];
    if (var < 0) continue;
    const bool is_topmost = digit.stride * digit.radix == tile.padded_extent(digit.axis);
    if (is_topmost) digit.radix = std::clamp<int64_t>(ceil_div(extents[var], digit.stride), 1, digit.radix);
    registers.push_back({var, digit.radix, digit.stride});
  }
  const FragmentLayout loop = covering(extents, threads, registers, tile.first_thread());
  if (idle.empty()) return loop;
  int64_t reach = loop.padded_extent(0);
  for (const size_t place : idle) {
    threads[place] = {0, threads[place].radix, reach};
    reach *= threads[place].radix;
  }
  return FragmentLayout(extents, threads, loop.registers(), tile.first_thread());
}

std::optional<FragmentLayout> reshape(const FragmentLayout& layout, const Shape& shape) {
  // Go by way of the flat index. Only the first axis may be padded: elsewhere padding would land on real elements.
  Shape weights(layout.rank(), 1);
  for (int axis = layout.rank() - 1; axis > 0; --axis) {
    if (layout.padded_extent(axis) != layout.shape()[axis]) return std::nullopt;
    weights[axis - 1] = weights[axis] * layout.shape()[axis];
  }
  const auto flatten = [&](Digits digits) {
    for (Digit& digit : digits) {
      if (digit.axis != Digit::kReplica) digit = {0, digit.radix, digit.stride * weights[digit.axis]};
    }
    return digits;
  };
  std::vector<Projection> pieces(shape.size());
  int64_t size = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    pieces[axis] = {0, size, axis == 0 ? 0 : shape[axis]};
    size *= shape[axis];
  }
  if (size != std::reduce(layout.shape().begin(), layout.shape().end(), int64_t{1}, std::multiplies())) {
    return std::nullopt;
  }
  return project({{size}, flatten(layout.threads()), flatten(layout.registers()), layout.first_thread()}, pieces,
                 shape);
}

FragmentLayout without_replicas(const FragmentLayout& layout) {
  if (layout.rank() == 0) return layout;
  Digits threads = layout.threads();
  int64_t covered = layout.padded_extent(0);
  for (Digit& digit : threads) {
    if (digit.axis != Digit::kReplica) continue;
    digit = {0, digit.radix, covered};
    covered *= digit.radix;
  }
  return {layout.shape(), threads, layout.registers(), layout.first_thread()};
}

FragmentLayout spread(const Shape& shape, int64_t threads, int64_t run, int64_t first_thread, int64_t along_a_row) {
  if (shape.empty()) return replicate(shape, threads, first_thread);
  const int last = static_cast<int>(shape.size()) - 1;
  Shape shares(shape.size());
  Shape best_shares;
  int64_t best_run = 1;
  std::tuple<int64_t, int64_t, int64_t, bool, Shape> best_cost;
  for (; run >= 1; run /= 2) {
    if (shape[last] % run != 0) continue;
    for_each_share(shares, 0, threads, [&] {
      int64_t registers = run;
      int64_t used = 1;
      Shape inner_first;
      for (int axis = last; axis >= 0; --axis) {
        registers *= ceil_div(shape[axis], shares[axis] * (axis == last ? run : 1));
        used *= shares[axis];
        inner_first.push_back(-shares[axis]);
      }
      // Fewest registers, then the longest runs, then the least padding, then the most threads on inner axes.
      const std::tuple cost{registers, -run, registers * used, shares[last] > along_a_row, inner_first};
      if (best_shares.empty() || cost < best_cost)
        std::tie(best_cost, best_shares, best_run) = std::tie(cost, shares, run);
    });
  }
  Digits digits;
  for (int axis = last; axis >= 0; --axis) {
    digits.push_back({axis, best_shares[axis], axis == last ? best_run : 1});
    threads /= best_shares[axis];
  }
  digits.push_back({.radix = threads});
  return covering(shape, digits, {{last, best_run, 1}}, first_thread);
}

FragmentLayout spread_others(const Shape& shape, const std::vector<int>& kept_whole, int64_t threads, int64_t run,
                             int64_t first_thread, int64_t along_a_row) {
  Shape others = shape;
  for (const int axis : kept_whole) others[axis] = 1;
  const FragmentLayout slice = spread(others, threads, run, first_thread, along_a_row);
  return covering(shape, slice.threads(), slice.registers(), first_thread);
}

FragmentLayout replicate(const Shape& shape, int64_t threads, int64_t first_thread) {
  return covering(shape, {{.radix = threads}}, {}, first_thread);
}

}  // namespace tilec
