#include "tilec/driver/tune.h"

#include <charconv>
#include <filesystem>

#include "src/support/errors.h"
#include "tools/tilec/common.h"

namespace tilec::cli {
namespace {

/// Splits at the commas that stand outside brackets and quotes.
std::vector<std::string> split_values(const std::string& list) {
  std::vector<std::string> values(1);
  int depth = 0;
  char quote = 0;
  for (const char c : list) {
    if (quote != 0 || c == '"' || c == '\'') {
      quote = quote == 0 ? c : quote == c ? '\0' : quote;
    } else if (std::string_view("([{").find(c) != std::string_view::npos) {
      ++depth;
    } else if (std::string_view(")]}").find(c) != std::string_view::npos) {
      --depth;
    } else if (c == ',' && depth == 0) {
      values.emplace_back();
      continue;
    }
    if (c != ' ' || !values.back().empty()) values.back() += c;
  }
  std::erase(values, "");
  return values;
}

std::pair<int, int> parse_shard(const std::string& text) {
  std::pair<int, int> shard;
  const char* end = text.data() + text.size();
  const auto first = std::from_chars(text.data(), end, shard.first);
  if (first.ec == std::errc() && *first.ptr == '/') {
    const auto second = std::from_chars(first.ptr + 1, end, shard.second);
    if (second.ec == std::errc() && second.ptr == end) return shard;
  }
  throw UsageError(fmt::format("--shard takes I/N, such as 0/4, not '{}'", text));
}

/// The options that only the workers act on.
std::vector<std::string> passed_on(const Options& options) {
  std::vector<std::string> words;
  for (const std::string& plugin : options.plugins) words.insert(words.end(), {"--plugin", plugin});
  for (const std::string& pass : options.skip_passes) words.insert(words.end(), {"--skip-pass", pass});
  for (const std::string& pass : options.insert_passes) words.insert(words.end(), {"--insert-pass", pass});
  if (options.seed != 0) words.push_back(fmt::format("--seed={}", options.seed));
  if (options.max_steps != 0) words.push_back(fmt::format("--max-steps={}", options.max_steps));
  if (options.rtol) words.push_back(fmt::format("--rtol={}", *options.rtol));
  if (options.atol) words.push_back(fmt::format("--atol={}", *options.atol));
  if (options.verify) words.emplace_back("--verify");
  if (options.no_cache) words.emplace_back("--no-cache");
  return words;
}

TuningProblem problem_of(const Options& options, Inputs inputs) {
  return {options.file, load_options(options), options.target, std::move(inputs), options.host.load};
}

std::string text_of(const Defines& values) {
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format(" {}={}", name, value);
  return text;
}

void show_progress(const Trial& trial, size_t done, size_t total) {
  constexpr const char* kVerdicts[] = {"", "failed", "wrong", "timed out"};
  const std::string result = trial.outcome == Trial::Outcome::Timed
                                 ? fmt::format("{:.6f} ms", trial.milliseconds)
                                 : fmt::format("{}: {}", kVerdicts[static_cast<size_t>(trial.outcome)],
                                               trial.report.substr(0, trial.report.find('\n')));
  fmt::print(stderr, "[{}/{}]{}: {}{}\n", done, total, text_of(trial.values), result,
             trial.resumed ? " (recorded)" : "");
}

}  // namespace

std::vector<std::pair<std::string, std::string>> recorded_defines(const Options& options, const Inputs& inputs) {
  std::string other_device;
  const std::optional<Defines> best = best_recorded(problem_of(options, inputs), options.records, &other_device);
  if (!other_device.empty()) fmt::print(stderr, "warning: these records are of another device: {}\n", other_device);
  if (!best)
    fmt::print(stderr, "warning: '{}' has no record of this program for this target and device\n", options.records);
  if (best) fmt::print(stderr, "tuned:{}\n", text_of(*best));
  return best.value_or(Defines());
}

ExitStatus tune_command(const Options& options) {
  TuneOptions sweep{.records = options.records,
                    .jobs = options.jobs,
                    .timeout_seconds = options.timeout_seconds,
                    .command = std::filesystem::canonical(options.host.executable),
                    .command_options = passed_on(options),
                    .progress = show_progress};
  std::tie(sweep.shard, sweep.shards) = parse_shard(options.shard);
  for (const std::string& axis : options.space) {
    const auto [name, list] = split_assignment(axis, "-S");
    sweep.space.emplace_back(name, split_values(list));
  }
  prepare(options);
  const std::vector<Trial> trials = tune(problem_of(options, read_inputs(options)), sweep);
  if (trials.empty()) {
    fmt::print(stderr, "this shard has no candidates\n");
    return kDone;
  }
  if (trials.front().outcome == Trial::Outcome::Timed) {
    fmt::print("best:{} median_ms={:.6f}\n", text_of(trials.front().values), trials.front().milliseconds);
    return kDone;
  }
  fmt::print(stderr, "error: no candidate was right; of{}:\n{}\n", text_of(trials.front().values),
             trials.front().report);
  return std::ranges::count(trials, Trial::Outcome::Wrong, &Trial::outcome) > 0 ? kFound : kBadInput;
}

}  // namespace tilec::cli
