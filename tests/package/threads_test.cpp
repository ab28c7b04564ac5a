// Loading, compiling and calling from many threads at once. `tools/sanitize threads` runs these under ThreadSanitizer.

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <future>
#include <latch>

#include "tests/common/kernel_runs.h"
#include "tests/common/scratch_folder.h"
#include "tilec/driver/jit.h"

namespace tilec::testing {
namespace {

constexpr int kThreads = 16;

/// Starts `work(thread)` on every thread at the same moment, and gives the results in order.
template <typename Work>
auto at_once(const Work& work) {
  using Result = std::invoke_result_t<Work, int>;
  std::latch start(kThreads);
  std::vector<std::future<Result>> running;
  running.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    running.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return work(thread);
    }));
  }
  std::vector<Result> results;
  results.reserve(kThreads);
  for (std::future<Result>& result : running) results.push_back(result.get());
  return results;
}

/// The threads go first, so that they meet whatever the library sets up on first use.
void expect_the_bytes_of_one(const std::function<std::string()>& make) {
  const std::vector<std::string> results = at_once([&](int) { return make(); });
  const std::string alone = make();
  EXPECT_FALSE(alone.empty());
  for (const std::string& result : results) EXPECT_TRUE(result == alone);
}

/// Sets an environment variable for as long as it lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

Module small_gemm() {
  return load_kernel("docs/examples/matmul.py", "M=40 N=32 K=64 block_M=32 block_N=32 threads=64");
}

TEST(Threads, SixteenCompilationsGiveTheSourceOfOne) {
  expect_the_bytes_of_one([] {
    const Module module =
        load_kernel("docs/examples/attention.py",
                    "batch=1 heads=2 length=300 dim=64 causal=True block_M=64 block_N=64 threads=128");
    std::string sources;
    for (const Backend* backend : all_backends()) sources += emit_source(module, {.target = backend->kind()});
    return sources + emit_source(module, {.target = "cuda:sm_90a"});
  });
}

TEST(Threads, AllLearnWhetherEachDeviceIsThere) {
  for (const Backend* backend : all_backends()) {
    expect_the_bytes_of_one([&]() -> std::string {
      try {
        compile(small_gemm(), {.target = backend->kind()});
        return "it is there";
      } catch (const Unavailable& missing) {
        return missing.what();
      }
    });
  }
}

class ThreadsWithToolchain : public ::testing::TestWithParam<const char*> {};

TEST_P(ThreadsWithToolchain, SixteenCompilationsGiveTheBinaryOfOne) {
  try {
    expect_the_bytes_of_one(
        [] { return build(small_gemm(), Artifact::Binary, {.target = GetParam(), .use_cache = false}); });
  } catch (const Unavailable& missing) {
    GTEST_SKIP() << missing.what();
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, ThreadsWithToolchain, ::testing::Values("cpu", "cuda:sm_90a"));

TEST(Threads, ShareOneCacheEntryAndOneModule) {
  const ScratchFolder folder;
  const Setting cache("TILEC_CACHE_DIR", folder.path());
  const Module module = load_kernel("docs/examples/streaming.py", "M=3 N=100 block_N=64 threads=32", "add");
  const Arguments expected = run_on_samples(module);
  const auto compile_and_run = [&](int) {
    const Arguments arguments = sample_arguments(module);
    compile(module, {.target = "cpu"}).launch(arguments);
    return arguments;
  };
  for (const char* state : {"empty", "filled"}) {
    for (const Arguments& got : at_once(compile_and_run)) EXPECT_TRUE(same_results(got, expected)) << state;
  }
}

TEST(Threads, CallOneJitKernelWithSeveralShapes) {
  constexpr int kShapes = 4;
  const ScratchFolder folder;
  const Setting cache("TILEC_CACHE_DIR", folder.path());
  for (const CompileOptions& options :
       {CompileOptions{.target = "cpu"}, {.target = "cuda:sm_80", .engine = Engine::Sim}}) {
    const JitKernel add(TILEC_SOURCE_DIR "/docs/examples/streaming.py", {.kernel = "add"}, options);
    const std::vector<Tensor> sums = at_once([&](int thread) {
      const Tensor x(DType::Float16, {2, 5 + thread % kShapes});
      for (int64_t n = 0; n < x.size(); ++n) x.set(n, Scalar::from_int(DType::Float16, thread + n));
      return add({{"X", x}, {"Y", x}}).front();
    });
    EXPECT_EQ(add.specializations(), kShapes);
    for (int thread = 0; thread < kThreads; ++thread) {
      ASSERT_EQ(sums[thread].shape(), (Extents{2, 5 + thread % kShapes}));
      for (int64_t n = 0; n < sums[thread].size(); ++n) EXPECT_EQ(sums[thread].get(n).as_double(), 2 * (thread + n));
    }
  }
}

TEST(Threads, EachCompilationWritesItsOwnReport) {
  const ScratchFolder folder;
  const Setting mode("TILELANG_PASS_DIFF", "html");
  const Setting output("TILELANG_PASS_DIFF_OUTPUT", folder.path());
  at_once([](int) { return lower(small_gemm(), {.target = "cuda:sm_80"}); });
  int reports = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (entry.path().extension() == ".html" && entry.path().filename() != "index.html") ++reports;
  }
  EXPECT_EQ(reports, kThreads);
}

}  // namespace
}  // namespace tilec::testing
