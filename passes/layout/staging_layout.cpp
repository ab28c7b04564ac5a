#include "passes/layout/staging_layout.h"

#include "passes/layout/placement.h"
#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/cost/requests.h"

namespace tilec {
namespace {

constexpr int64_t kSampledLanes = 32;
constexpr int64_t kWidestAccess = 16;
constexpr int64_t kAllBanksBytes = 128;

using Element = std::vector<int64_t>;

/// How one side walks the tile. A warp's other runs differ from its first by a constant, and meet the banks alike.
struct TileWalk {
  std::vector<Element> starts;  ///< of the first run of each lane of the first warp
  int64_t run = 1;              ///< of neighbours in a row
  int64_t registers = 1;
};

/// Nothing if `element_of` does not know the element of an iteration.
std::optional<TileWalk> walk_of(const FragmentLayout& layout, int64_t longest_run,
                                FunctionRef<std::optional<Element>(const Element&)> element_of) {
  TileWalk walk{.registers = layout.register_count()};
  for (int64_t lane = 0; lane < kSampledLanes; ++lane) {
    const auto iteration = layout.element_at(layout.first_thread() + lane, 0);
    if (!iteration) continue;
    const auto element = element_of(*iteration);
    if (!element) return std::nullopt;
    walk.starts.push_back(*element);
  }
  if (layout.registers().empty() || layout.registers().front().stride != 1) return walk;
  const int64_t radix = layout.registers().front().radix;
  const auto second = layout.element_at(layout.first_thread(), 1);
  Element neighbour = walk.starts.front();
  ++neighbour.back();
  if (second && element_of(*second) == neighbour) walk.run = std::min(radix & -radix, longest_run);
  return walk;
}

/// Passes through the banks, and then instructions.
std::pair<int64_t, int64_t> cost_of(const SharedLayout& layout, const std::vector<TileWalk>& walks,
                                    const Element& shape, int64_t bytes) {
  std::pair<int64_t, int64_t> total;
  for (const TileWalk& walk : walks) {
    const int64_t width = layout.phases > 1 ? std::min(walk.run, layout.chunk) : walk.run;
    std::vector<int64_t> addresses;
    addresses.reserve(walk.starts.size());
    for (const Element& start : walk.starts) addresses.push_back(layout.offset(shape, start) * bytes);
    total.first += walk.registers / width * cost::bank_use(addresses, width * bytes).passes;
    total.second += walk.registers / width;
  }
  return total;
}

std::vector<SharedLayout> swizzles_for(int64_t columns, int64_t bytes) {
  std::vector<SharedLayout> swizzles{{}};
  for (int64_t panel = kAllBanksBytes / bytes; panel > 1; panel /= 2) {
    if (columns % panel != 0) continue;
    for (int64_t chunk = panel / 2; chunk * bytes >= 4 && chunk >= 1; chunk /= 2) {
      for (int64_t period = 1; period <= kSampledLanes; period *= 2)
        swizzles.push_back({panel, chunk, period, panel / chunk});
    }
  }
  return swizzles;
}

}  // namespace

Buffer staging_tile_for(const Buffer& fragment, const Parallel& loop) {
  Buffer usual = shared_copy_of(fragment);
  if (!loop.loop_layout || fragment->shape.size() < 2) return usual;
  const Element shape = constant_extents(fragment->shape);
  const int64_t bytes = bytes_of(fragment->dtype);
  const int64_t longest_run = kWidestAccess / bytes;
  std::vector<TileWalk> walks{
      *walk_of(*fragment->layout, longest_run, [](const Element& element) { return std::optional(element); })};
  for (const Access& access : accesses_of(loop.body)) {
    if (!access.buffer.same_as(fragment)) continue;
    const auto walk = walk_of(*loop.loop_layout, longest_run, [&](const Element& iteration) -> std::optional<Element> {
      Element element;
      for (const Expr& index : access.indices()) {
        const auto value = evaluate(index, loop.vars, iteration);
        if (!value) return std::nullopt;
        element.push_back(*value);
      }
      return element;
    });
    if (!walk) return usual;
    walks.push_back(*walk);
  }

  BufferNode fields = *usual;
  auto least = cost_of(fields.shared_layout, walks, shape, bytes);
  for (const SharedLayout& candidate : swizzles_for(shape.back(), bytes)) {
    const auto cost = cost_of(candidate, walks, shape, bytes);
    if (cost < least) std::tie(fields.shared_layout, least) = std::pair(candidate, cost);
  }
  return Buffer(std::move(fields), fragment.span());
}

}  // namespace tilec
