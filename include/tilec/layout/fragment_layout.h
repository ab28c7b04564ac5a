#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tilec {

/// One digit of a thread number or of a register number. Its value, 0 .. radix-1, moves `stride` along `axis`.
struct Digit {
  /// The axis of a thread digit that moves nowhere: threads that differ only in it hold the same elements.
  static constexpr int kReplica = -1;

  int axis = kReplica;
  int64_t radix = 1;
  int64_t stride = 0;

  bool operator==(const Digit&) const = default;
};

/// Says which element of a tile each register of each thread holds, or which iteration of a parallel loop it runs.
///
/// Write the thread number and the register number in mixed radix, least significant digit first. Each digit steps
/// along one axis. The 16x8 accumulator of a tensor core, in which lane `t` holds row `t / 4` at columns `t % 4 * 2`
/// and the next, and the same again 8 rows down, is
///
///     threads:   {axis 1, radix 4, stride 2}, {axis 0, radix 8, stride 1}
///     registers: {axis 1, radix 2, stride 1}, {axis 0, radix 2, stride 8}
///
/// The digits of one axis, sorted by stride, form a mixed-radix number themselves. It may reach past the axis's
/// extent: such places are padding and hold nothing. A layout is always canonical, so `==` compares meanings.
class FragmentLayout {
 public:
  /// Throws std::invalid_argument unless the digits of each axis are a mixed-radix number that covers the axis.
  FragmentLayout(std::vector<int64_t> shape, std::vector<Digit> threads, std::vector<Digit> registers,
                 int64_t first_thread = 0);

  const std::vector<int64_t>& shape() const { return shape_; }
  const std::vector<Digit>& threads() const { return threads_; }
  const std::vector<Digit>& registers() const { return registers_; }
  int rank() const { return static_cast<int>(shape_.size()); }

  /// The layout occupies threads first_thread() .. first_thread() + thread_count() - 1 of the block.
  int64_t first_thread() const { return first_thread_; }
  int64_t thread_count() const;
  int64_t register_count() const;
  /// How many threads hold each element.
  int64_t replicas() const;
  /// The extent of `axis` with its padding.
  int64_t padded_extent(int axis) const;
  bool is_padded() const;

  /// The element in a register of a thread of the block. Nothing for padding and for threads outside the layout.
  std::optional<std::vector<int64_t>> element_at(int64_t thread, int64_t reg) const;
  /// The register in which every holder of `element` keeps it.
  int64_t register_of(std::span<const int64_t> element) const;
  bool holds(int64_t thread, std::span<const int64_t> element) const;

  bool operator==(const FragmentLayout&) const = default;

 private:
  std::vector<int64_t> shape_;
  std::vector<Digit> threads_;
  std::vector<Digit> registers_;
  int64_t first_thread_;
};

}  // namespace tilec
