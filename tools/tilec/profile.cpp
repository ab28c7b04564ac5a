#include "tools/tilec/profile.h"

#include <cstring>
#include <set>

#include "src/driver/lowering.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "tools/tilec/execution.h"

namespace tilec::cli {
namespace {

constexpr int kRounds = 15;
constexpr double kRoundMilliseconds = 10;
constexpr int64_t kMostRoleThreads = 128;

void add_roles(const TimedModule& timed, size_t function, const uint32_t* log, int64_t warp_size, Profile& result) {
  std::vector<std::pair<std::vector<TimedModule::Start>, bool>> rows;
  // The clock wraps, so only differences count.
  std::optional<uint32_t> origin;
  for (int64_t warp = 0; warp < timed.warps; ++warp) {
    const auto& starts = rows.emplace_back(timed.read(log, static_cast<int64_t>(function), warp)).first;
    if (!starts.empty() && (!origin || static_cast<int32_t>(starts.front().clock - *origin) < 0))
      origin = starts.front().clock;
  }
  std::set<size_t> steps_before;
  for (int64_t warp = 0; warp < timed.warps; ++warp) {
    const auto& [starts, is_full] = rows[warp];
    Profile::Role role{timed.functions[function], warp * warp_size, (warp + 1) * warp_size - 1, {}, is_full};
    std::set<size_t> steps;
    int64_t start = starts.empty() ? 0 : starts.front().clock - *origin;
    for (size_t n = 0; n + 1 < starts.size(); ++n) {
      const int64_t cycles = starts[n + 1].clock - starts[n].clock;
      role.events.push_back({starts[n].step, std::exchange(start, start + cycles), cycles});
      steps.insert(starts[n].step);
    }
    // A role's first thread may have a few steps more, and its other warps may have nothing to do.
    if (role.first_thread % kMostRoleThreads != 0 && std::ranges::includes(steps_before, steps)) {
      result.roles.back().last_thread = role.last_thread;
      continue;
    }
    steps_before = std::move(steps);
    result.roles.push_back(std::move(role));
  }
}

double median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace

Profile profile(const Module& module, const CompileOptions& options, const Inputs& inputs, uint64_t seed) {
  const Target target = target_for(options);
  const Kernel kernel = compile(module, options);
  Arguments arguments = upload(kernel, make_arguments(kernel, inputs, seed));
  const bool is_native = options.engine == Engine::Native;
  Profile result{is_native ? kernel.device().model() : "the simulator",
                 explain(module, options, explain_options(module, inputs))};
  const std::optional<Hardware> hardware = hardware_of(target);
  const auto time = [&](const Kernel& which, std::span<const Argument> given) {
    return is_native ? 1000 * time_launches(which, {given.begin(), given.end()}, kRoundMilliseconds).median_ms : 0;
  };
  if (!hardware || hardware->clock.empty() || options.engine == Engine::Ref) {
    result.microseconds = time(kernel, arguments);
    return result;
  }

  const TimedModule timed = time_steps(lower(module, options), target, hardware->clock);
  const Kernel logging = compile(timed.module, {.target = options.target,
                                                .engine = options.engine,
                                                .device = options.device,
                                                .pass_configs = options.pass_configs,
                                                .compile_flags = options.compile_flags,
                                                .use_cache = false,
                                                .interpreter = options.interpreter});
  const Tensor zeros(DType::UInt32, HostValues().evaluate(logging.parameters().back().buffer->shape));
  std::memset(zeros.data(), 0, zeros.span_bytes());
  arguments.emplace_back(kernel.device().upload(zeros));
  // They take turns, and only neighbours are compared, since the device slows down as it heats up.
  std::vector<double> plain;
  std::vector<double> slowdowns;
  for (int round = 0; round < kRounds; ++round) {
    plain.push_back(time(kernel, std::span(arguments).first(arguments.size() - 1)));
    slowdowns.push_back(is_native ? time(logging, arguments) / plain.back() : 0);
  }
  result.microseconds = median_of(plain);
  result.timed_microseconds = result.microseconds * median_of(slowdowns);

  arguments.back() = kernel.device().upload(zeros);
  logging.launch(arguments);
  kernel.device().synchronize(nullptr);
  const Tensor log = kernel.device().download(std::get<Tensor>(arguments.back()));
  result.cycles_per_microsecond = hardware->cycles_per_microsecond;
  result.steps = timed.steps;
  for (size_t function = 0; function < timed.functions.size(); ++function)
    add_roles(timed, function, static_cast<const uint32_t*>(log.data()), target.warp_size, result);
  std::erase_if(result.roles, [](const Profile::Role& role) { return role.events.empty(); });
  return result;
}

ExitStatus profile_command(const Options& options) {
  const Target target = prepare(options);
  const Inputs inputs = read_inputs(options);
  const Module module = load_kernel(options, target, inputs);
  const Profile measured = profile(module, compile_options(options, target), inputs, options.seed);
  fmt::print("{}", options.json ? render_json(measured) : render_text(measured));
  if (!options.output.empty()) write_output(options, render_json(measured));
  if (options.report.empty()) return kDone;
  Trace trace = explained_trace(module, compile_options(options, target), inputs);
  trace.profile = render_json(measured);
  write_file_atomically(options.report, render_html(trace));
  return kDone;
}

}  // namespace tilec::cli
