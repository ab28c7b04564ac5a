#include "src/runtime/overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <random>
#include <set>

namespace tilec {
namespace {

Tensor view(uintptr_t address, DType dtype, Extents shape, Extents strides) {
  const std::shared_ptr<void> data(std::shared_ptr<void>(), std::bit_cast<void*>(address));
  return {dtype, std::move(shape), std::move(strides), data, kHostDevice};
}

Tensor random_view(std::mt19937& random) {
  const DType dtype = std::array{DType::Int8, DType::Float16, DType::Float32}[random() % 3];
  Extents shape(random() % 4);
  Extents strides(shape.size());
  for (int64_t& extent : shape) extent = random() % 5;
  for (int64_t& stride : strides) stride = random() % 14;
  return view(1024 + random() % 24 * bytes_of(dtype), dtype, shape, strides);
}

std::set<uintptr_t> bytes_in(const Tensor& tensor) {
  std::set<uintptr_t> bytes;
  for (int64_t n = 0; n < tensor.size(); ++n) {
    const Extents at = tensor.coordinates(n);
    int64_t offset = 0;
    for (size_t axis = 0; axis < at.size(); ++axis) offset += at[axis] * tensor.strides()[axis];
    for (int byte = 0; byte < bytes_of(tensor.dtype()); ++byte)
      bytes.insert(std::bit_cast<uintptr_t>(tensor.data()) + offset * bytes_of(tensor.dtype()) + byte);
  }
  return bytes;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    const Tensor a = random_view(random);
    const Tensor b = random_view(random);
    const std::set<uintptr_t> of_a = bytes_in(a);
    ASSERT_EQ(may_overlap(a, b), std::ranges::any_of(bytes_in(b), [&](uintptr_t byte) { return of_a.contains(byte); }))
        << trial;
    ASSERT_EQ(may_overlap_itself(a), std::ssize(of_a) < a.size() * bytes_of(a.dtype())) << trial;
  }
}

TEST(Overlap, LargeInterleavedSlicesAreApart) {
  constexpr int64_t kRows = 1 << 20;
  const auto floats = [](int64_t first, Extents shape, Extents strides) {
    return view(4096 + 4 * first, DType::Float32, std::move(shape), std::move(strides));
  };
  EXPECT_FALSE(may_overlap(floats(0, {kRows, 64}, {192, 1}), floats(64, {kRows, 128}, {192, 1})));
  EXPECT_TRUE(may_overlap(floats(0, {kRows, 65}, {192, 1}), floats(64, {kRows, 128}, {192, 1})));
  EXPECT_FALSE(may_overlap(floats(0, {kRows}, {2}), floats(1, {kRows}, {4})));
  EXPECT_FALSE(may_overlap(floats(0, {kRows, 64}, {256, 1}), floats(64, {64, kRows / 2}, {1, 512})));
  EXPECT_FALSE(may_overlap_itself(floats(0, {64, kRows, 3}, {3, 256, 1})));
}

}  // namespace
}  // namespace tilec
