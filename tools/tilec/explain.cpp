#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"
#include "tools/tilec/common.h"

namespace tilec::cli {
namespace {

std::string describe(const std::vector<Digit>& digits) {
  std::string text;
  for (const Digit& digit : digits) {
    text += text.empty() ? "" : ", ";
    text += digit.axis == Digit::kReplica
                ? fmt::format("{} replicas", digit.radix)
                : fmt::format("{} along axis {} by {}", digit.radix, digit.axis, digit.stride);
  }
  return text.empty() ? "1" : text;
}

/// Gathers what the passes say, by the user's line.
class Notes final : public Instrument {
 public:
  void after(const Pass& pass, const PassResult& result) override {
    for (const Remark& remark : result.remarks) add(remark.span, fmt::format("{}: {}", pass.name, remark.text));
    for_each<Alloc>(result.module, [&](const Alloc& alloc, const Object&) {
      if (const auto& layout = alloc.buffer->layout) {
        add(alloc.buffer.span(),
            fmt::format("'{}' takes {} registers. Threads: {}. Registers: {}", alloc.buffer->name,
                        layout->register_count(), describe(layout->threads()), describe(layout->registers())));
      }
    });
  }

  void add(const Span& span, std::string text) {
    Line& line = lines_[{span ? span.file()->path() : "", span.line()}];
    line.span = span;
    if (std::ranges::count(line.notes, text) == 0) line.notes.push_back(std::move(text));
  }

  std::string text() const {
    std::string text;
    for (const auto& [place, line] : lines_) {
      const std::string_view source = line.span ? line.span.file()->line(place.second) : "";
      if (line.span)
        text += fmt::format("{}:{}: {}\n", place.first, place.second,
                            source.substr(std::min(source.find_first_not_of(" \t"), source.size())));
      for (const std::string& note : line.notes) text += fmt::format("    {}\n", note);
    }
    return text;
  }

 private:
  struct Line {
    Span span;
    std::vector<std::string> notes;
  };

  std::map<std::pair<std::string, int>, Line> lines_;
};

/// Simulates the first block.
void add_bank_conflicts(const Module& lowered, const Arguments& arguments, InterpreterOptions options, Notes& notes) {
  options.run_block = [](int64_t block, int64_t /*count*/) { return block == 0; };
  options.count_bank_conflicts = true;
  std::map<std::string, BankConflicts> by_place;
  for (const BankConflicts& counted : interpret(lowered, arguments, options).bank_conflicts) {
    BankConflicts& total =
        by_place.try_emplace(counted.statement.span().str(), BankConflicts{counted.statement}).first->second;
    total.requests += counted.requests;
    total.replays += counted.replays;
  }
  for (const auto& [place, total] : by_place) {
    notes.add(total.statement.span(),
              fmt::format("bank conflicts add {} passes to {} shared requests of the first block", total.replays,
                          total.requests));
  }
}

}  // namespace

std::string explanation_of(const Module& module, CompileOptions options, const Inputs& inputs, uint64_t seed) {
  const Target target = resolve_target(options.target);
  const auto notes = std::make_shared<Notes>();
  options.instruments.push_back(notes);
  const Module lowered = lower(module, options);
  try {
    const InterpreterOptions simulated{.warp_size = static_cast<int>(target.warp_size),
                                       .max_steps = options.interpreter.max_steps};
    if (target.max_shared_bytes > 0)
      add_bank_conflicts(lowered, make_arguments(module, inputs, seed), simulated, *notes);
  } catch (const Diagnostic& missing) {
    notes->add({}, "bank conflicts are not counted: " + missing.message());
  } catch (const Inconclusive& doubt) {
    notes->add({}, fmt::format("bank conflicts are not counted: {}", doubt.what()));
  }
  std::string text = notes->text();
  for (const DeviceFunction& function : make_launch_plan(lowered).functions) {
    text += fmt::format("{}: {} threads, {} bytes of shared memory\n", function.name, function.threads,
                        function.shared_bytes);
  }
  return text;
}

ExitStatus explain_command(const Options& options) {
  const Target target = prepare(options);
  const Inputs inputs = read_inputs(options);
  const Module module = load_kernel(options, target, inputs);
  fmt::print("{}", explanation_of(module, compile_options(options, target), inputs, options.seed));
  return kDone;
}

}  // namespace tilec::cli
