// Data that moves between two layouts arrives whole, by the cheapest way.

#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "passes/build.h"
#include "src/cost/requests.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tests/common/kernel_runs.h"
#include "tilec/driver/explain.h"
#include "tilec/interp/interpreter.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr int64_t kThreads = 64;

struct Conversion {
  FragmentLayout from;
  FragmentLayout to;
  std::string from_type = "float32";
  std::string to_type = "float32";
  std::string statement = "T.copy(a, b)";

  Module module() const {
    const Module loaded =
        load_text(fmt::format(R"(
@T.prim_func
def kernel(A: T.Tensor(({0}, {1}), "{2}"), B: T.Tensor(({0}, {1}), "{3}")):
    with T.Kernel(1, threads={4}):
        a = T.alloc_fragment(({0}, {1}), "{2}")
        b = T.alloc_fragment(({0}, {1}), "{3}")
        T.copy(A, a)
        {5}
        T.copy(b, B)
)",
                              from.shape()[0], from.shape()[1], from_type, to_type, from.thread_count(), statement));
    return make_module(change_buffers(entry_of(loaded), [&](const Buffer& buffer, BufferNode& fields) {
      if (buffer->scope == Scope::Fragment) fields.layout = buffer->name == "a" ? from : to;
      return buffer->scope == Scope::Fragment;
    }));
  }

  /// The lowered script, once it has given the right result.
  std::string lowered_for(const std::string& target) const {
    const Module original = module();
    const Lowering lowering = lower_with_remarks(original, {.target = target});
    Arguments results = sample_arguments(original);
    interpret(lowering.module, results, {.warp_size = static_cast<int>(resolve_target(target).warp_size)});
    EXPECT_TRUE(same_results(results, run_on_samples(original)));
    return lowering.script;
  }
};

/// Deals the prime factors of a shape to the threads and the registers. Those of `warps` are the top of the thread
/// number.
FragmentLayout dealt_layout(std::mt19937& random, const std::vector<int64_t>& shape, std::vector<Digit> digits,
                            const std::vector<Digit>& warps) {
  std::ranges::shuffle(digits, random);
  std::vector<Digit> threads;
  std::vector<Digit> registers;
  const size_t lane_bits = std::bit_width(static_cast<uint64_t>(kThreads)) - 1 - warps.size();
  if (random() % 4 == 0) threads.push_back({.radix = 2});
  for (const Digit& digit : digits)
    (digit.radix == 2 && threads.size() < lane_bits ? threads : registers).push_back(digit);
  std::ranges::shuffle(threads, random);
  threads.insert(threads.end(), warps.begin(), warps.end());
  return {shape, threads, registers};
}

/// Half of the pairs give each warp the same elements.
std::pair<FragmentLayout, FragmentLayout> random_pair(std::mt19937& random, bool with_odd_factor) {
  const std::vector<int64_t> shape{int64_t{8} << random() % 2,
                                   (int64_t{16} << random() % 3) * (with_odd_factor ? 3 : 1)};
  std::vector<Digit> digits;
  for (const int axis : {0, 1}) {
    for (int64_t stride = 1; stride < shape[axis]; stride *= digits.back().radix)
      digits.push_back({axis, shape[axis] / stride == 3 ? 3 : 2, stride});
  }
  std::vector<Digit> warps;
  if (random() % 2 == 0) {
    const auto taken = digits.begin() + static_cast<ptrdiff_t>(random() % (digits.size() - 1));
    warps.push_back(*taken);
    digits.erase(taken);
  }
  FragmentLayout first = dealt_layout(random, shape, digits, warps);
  return {std::move(first), dealt_layout(random, shape, digits, warps)};
}

/// Whether every access of every warp, each as wide as the layout's runs, could be free of conflicts under a swizzle.
bool has_no_conflict(const FragmentLayout& layout, const SharedLayout& swizzle, int64_t bytes) {
  const Digit first = layout.registers().empty() ? Digit{} : layout.registers().front();
  const int64_t run = first.axis == 1 && first.stride == 1 ? std::min(first.radix, 16 / bytes) : 1;
  if (swizzle.chunk % run != 0) return false;
  for (int64_t leader = 0; leader < kThreads; leader += 32) {
    for (int64_t reg = 0; reg < layout.register_count(); reg += run) {
      std::vector<int64_t> addresses(32);
      for (int64_t lane = 0; lane < 32; ++lane)
        addresses[lane] = swizzle.offset(layout.shape(), *layout.element_at(leader + lane, reg)) * bytes;
      const cost::BankUse use = cost::bank_use(addresses, run * bytes);
      if (use.passes != use.least_passes) return false;
    }
  }
  return true;
}

bool some_swizzle_suits(const FragmentLayout& from, const FragmentLayout& to, int64_t bytes) {
  for (int64_t panel = 1; panel <= from.shape()[1]; panel *= 2) {
    for (int64_t chunk = 1; chunk <= panel; chunk *= 2) {
      for (int64_t phases = 1; chunk * phases <= panel; phases *= 2) {
        for (int64_t period = 1; period < from.shape()[0]; period *= 2) {
          const SharedLayout swizzle{panel, chunk, period, phases};
          if (has_no_conflict(from, swizzle, bytes) && has_no_conflict(to, swizzle, bytes)) return true;
        }
      }
    }
  }
  return false;
}

TEST(Conversions, DataArrivesWholeBetweenRandomLayouts) {
  constexpr const char* kTypes[] = {"float32", "float16", "bfloat16", "int8", "int32", "float64"};
  constexpr const char* kUpdateInPlace = R"(T.clear(b)
        for i, j in T.Parallel(*a.shape):
            a[i, j] += 1
            b[i, j] += a[i, j])";
  constexpr const char* kStatements[] = {"T.copy(a, b)", "for i, j in T.Parallel(*a.shape): b[i, j] = a[i, j] + j",
                                         kUpdateInPlace};
  constexpr const char* kTargets[] = {"cuda:sm_90a", "cuda:sm_80", "metal", "rocm:gfx942"};
  int shuffled = 0;
  int staged = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto [from, to] = random_pair(random, seed % 5 == 0);
    const std::string script =
        Conversion{from, to, kTypes[random() % 6], kTypes[random() % 6], kStatements[random() % 3]}.lowered_for(
            kTargets[random() % 4]);
    shuffled += occurrences(script, "shfl_sync") > 0 ? 1 : 0;
    staged += occurrences(script, "tvm_storage_sync") > 0 ? 1 : 0;
  }
  EXPECT_GE(shuffled, 20);
  EXPECT_GE(staged, 20);
}

TEST(Conversions, NoBankConflictThatASwizzleCouldAvoid) {
  int checked = 0;
  for (unsigned seed = 0; seed < 900; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto [from, to] = random_pair(random, /*with_odd_factor=*/false);
    const std::string dtype = seed % 2 == 0 ? "float32" : "float16";
    if (from.replicas() > 1 || to.replicas() > 1 || !some_swizzle_suits(from, to, seed % 2 == 0 ? 4 : 2)) continue;
    const Explanation explained =
        explain(Conversion{from, to, dtype, dtype}.module(), {.target = "cuda:sm_90a"}, {.assembles = false});
    for (const Explanation::Traffic& traffic : explained.launches.front().traffic) {
      if (!traffic.is_shared) continue;
      EXPECT_EQ(traffic.units, traffic.least_units);
      ++checked;
    }
  }
  EXPECT_GE(checked, 30);
}

const FragmentLayout kAccumulator{{16, 32}, {{1, 4, 2}, {0, 8, 1}}, {{1, 2, 1}, {0, 2, 8}, {1, 4, 8}}};

TEST(Conversions, AnAccumulatorBecomesAByteOperandByShuffles) {
  const FragmentLayout operand{{16, 32}, {{1, 4, 4}, {0, 8, 1}}, {{1, 4, 1}, {0, 2, 8}, {1, 2, 16}}};
  const std::string script = Conversion{kAccumulator, operand, "float32", "float8_e4m3fn"}.lowered_for("cuda:sm_90a");
  EXPECT_EQ(occurrences(script, "shfl_sync"), 8);
  EXPECT_THAT(script, Not(HasSubstr("shared")));
}

TEST(Conversions, AThreadThatHoldsTheElementOnlySelectsIt) {
  const FragmentLayout with_replicas{{16, 8}, {{.radix = 2}, {0, 16, 1}}, {{1, 8, 1}}};
  const FragmentLayout without{{16, 8}, {{1, 2, 4}, {0, 16, 1}}, {{1, 4, 1}}};
  const std::string script = Conversion{with_replicas, without}.lowered_for("cuda:sm_90a");
  EXPECT_THAT(script, Not(HasSubstr("shfl_sync")));
  EXPECT_THAT(script, Not(HasSubstr("shared")));
}

TEST(Conversions, MatricesOfEitherOrientationTakeTheirInstructions) {
  const FragmentLayout upright{{32, 32}, kAccumulator.threads(), {{1, 2, 1}, {0, 4, 8}, {1, 4, 8}}};
  for (const auto& [from, to] : {std::pair(upright, transposed(upright)), std::pair(transposed(upright), upright)}) {
    const std::string script =
        Conversion{from, to, "float16", "float32",
                   "s = T.alloc_shared((32, 32), 'float16')\n        T.copy(a, s)\n        T.copy(s, b)"}
            .lowered_for("cuda:sm_90a");
    EXPECT_THAT(script, HasSubstr("stmatrix"));
    EXPECT_THAT(script, HasSubstr("ldmatrix"));
  }
}

TEST(Conversions, TheyFallOutsideTheLoopThatRunsMostOften) {
  const Module module = load_text(R"(
@T.prim_func
def kernel(A: T.Tensor((64, 64), "float32"), B: T.Tensor((64, 64), "float32")):
    with T.Kernel(1, threads=128):
        by_rows = T.alloc_fragment((64, 64), "float32")
        by_columns = T.alloc_fragment((64, 64), "float32")
        free = T.alloc_fragment((64, 64), "float32")
        T.annotate_layout({
            by_rows: T.Fragment((64, 64), forward_thread_fn=lambda i, j: i * 2 + j // 32, forward_index_fn=lambda i, j: j % 32),
            by_columns: T.Fragment((64, 64), forward_thread_fn=lambda i, j: j * 2 + i // 32, forward_index_fn=lambda i, j: i % 32),
        })
        T.copy(A, by_rows)
        T.copy(by_rows, free)
        T.clear(by_columns)
        for step in T.serial(10):
            for i, j in T.Parallel(64, 64):
                by_columns[i, j] += free[i, j]
        T.copy(by_columns, B)
)");
  const Lowering lowering = lower_with_remarks(module, {.target = "cuda:sm_90a"});
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module)));
  EXPECT_LT(lowering.script.rfind("tvm_storage_sync"), lowering.script.find("for step in"));
}

}  // namespace
}  // namespace tilec::testing
