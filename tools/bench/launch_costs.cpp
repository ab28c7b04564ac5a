// The host's costs in C++, for tools/bench/launch.
//
//     tilec_launch_costs ready|launch TARGET FILE KERNEL [NAME=VALUE...]
#include <algorithm>
#include <chrono>

#include "src/support/errors.h"
#include "src/support/shared_library.h"
#include "tilec/driver/compile.h"
#include "tilec/script/load.h"

namespace tilec {
namespace {

using Handle = void*;

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void check(int status) {
  if (status != 0) throw internal_error("the CUDA driver gave error {}", status);
}

/// What the driver says of a kernel node: CUDA_KERNEL_NODE_PARAMS_v2.
struct CapturedLaunch {
  Handle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
  void** extra;
  Handle kernel;
  Handle context;
};

struct Driver {
  Driver() {
    const SharedLibrary library({"libcuda.so.1"}, "the CUDA driver");
    library.bind(create_stream, "cuStreamCreate");
    library.bind(begin_capture, "cuStreamBeginCapture_v2");
    library.bind(end_capture, "cuStreamEndCapture");
    library.bind(nodes_of, "cuGraphGetNodes");
    library.bind(launch_of, "cuGraphKernelNodeGetParams_v2");
    library.bind(launch, "cuLaunchKernel");
  }

  int (*create_stream)(Handle*, unsigned) = nullptr;
  int (*begin_capture)(Handle, int) = nullptr;
  int (*end_capture)(Handle, Handle*) = nullptr;
  int (*nodes_of)(Handle, Handle*, size_t*) = nullptr;
  int (*launch_of)(Handle, CapturedLaunch*) = nullptr;
  int (*launch)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
                void**) = nullptr;
};

Arguments device_arguments(const Kernel& kernel) {
  Arguments arguments;
  for (const Parameter& parameter : kernel.parameters()) {
    const Tensor zeros(parameter.buffer->dtype, HostValues().evaluate(parameter.buffer->shape));
    arguments.emplace_back(kernel.device().upload(zeros));
  }
  return arguments;
}

/// The bare launch is read back from a captured graph, so it has the same function, grid and arguments.
void compare_launches(const Kernel& kernel) {
  constexpr int kRounds = 201;
  constexpr int kLaunches = 100;  // few enough that the queue never fills
  const Driver driver;
  const std::array<Arguments, 2> sets{device_arguments(kernel), device_arguments(kernel)};
  Handle stream = nullptr;
  Handle graph = nullptr;
  Handle node = nullptr;
  size_t nodes = 1;
  CapturedLaunch bare{};
  check(driver.create_stream(&stream, 0));
  check(driver.begin_capture(stream, 0));
  kernel.launch(sets[0], stream);
  check(driver.end_capture(stream, &graph));
  check(driver.nodes_of(graph, &node, &nodes));
  check(driver.launch_of(node, &bare));

  const auto microseconds_of = [&](const auto& launch) {
    kernel.device().synchronize(stream);
    const auto batch = [&] {
      for (int n = 0; n < kLaunches; ++n) launch(n);
    };
    return seconds_of(batch) * 1e6 / kLaunches;
  };
  std::vector<double> ours;
  std::vector<double> theirs;
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round) {
    ours.push_back(microseconds_of([&](int n) { kernel.launch(sets[n % 2], stream); }));
    theirs.push_back(microseconds_of([&](int) {
      check(driver.launch(bare.function, bare.grid[0], bare.grid[1], bare.grid[2], bare.block[0], bare.block[1],
                          bare.block[2], bare.shared_bytes, stream, bare.arguments, bare.extra));
    }));
    ratios.push_back(ours.back() / theirs.back());
  }
  kernel.device().synchronize(stream);
  fmt::print("{:.2f} us, cuLaunchKernel {:.2f} us, ratio {:.2f}\n", median(ours), median(theirs), median(ratios));
}

void run(const std::vector<std::string>& words) {
  if (words.size() < 4) throw UsageError("usage: tilec_launch_costs ready|launch TARGET FILE KERNEL [NAME=VALUE...]");
  LoadOptions load{.kernel = words[3]};
  for (const std::string& define : std::span(words).subspan(4)) {
    load.defines.emplace_back(define.substr(0, define.find('=')), define.substr(define.find('=') + 1));
  }
  // A program with tensors on a GPU has its context already.
  if (words[1] != "cpu") find_backend(resolve_target(words[1]).kind)->open_device()->allocate(1);
  Kernel kernel;
  const double ready = seconds_of([&] { kernel = compile(load_file(words[2], load).module, {.target = words[1]}); });
  if (words[0] == "ready") return fmt::print("{:.3f}\n", ready * 1e3);
  compare_launches(kernel);
}

}  // namespace
}  // namespace tilec

int main(int argc, char** argv) {
  try {
    tilec::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 1;
  }
}
