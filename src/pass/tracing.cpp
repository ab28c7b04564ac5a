#include "tilec/pass/tracing.h"

#include <cctype>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "src/diff/report_files.h"
#include "src/pass/judge.h"
#include "src/pass/origin_marks.h"
#include "src/pass/trace_facts.h"
#include "src/support/errors.h"

namespace tilec {
namespace {

constexpr const char* kDefaultFolder = "tmp/pass_diff_output";

std::atomic<bool> is_installed = true;
std::atomic<PassJudgeMaker> make_judge = nullptr;

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

bool wants_verdicts() { return parse_pass_diff_mode(environment("TILELANG_PASS_DIFF_VERIFY")) != PassDiffMode::Off; }
PassDiffMode requested_mode() { return parse_pass_diff_mode(environment("TILELANG_PASS_DIFF")); }

/// One write, so that the blocks of parallel compilations do not interleave.
void show(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

/// Whether the comma-separated `filter` is empty, or has a part of `name`.
bool matches(std::string_view filter, std::string_view name) {
  if (filter.empty()) return true;
  for (size_t start = 0; start < filter.size();) {
    const std::string_view part = filter.substr(start, filter.find(',', start) - start);
    if (!part.empty() && name.find(part) != std::string_view::npos) return true;
    start += part.size() + 1;
  }
  return false;
}

class PassDiff final : public TraceRecorder {
 public:
  PassDiff(PassDiffMode mode, std::string folder)
      : terminal_(mode != PassDiffMode::Html), html_(mode != PassDiffMode::Terminal), folder_(std::move(folder)) {}

  void start(const Module& input, const PassContext& context) override {
    TraceRecorder::start(input, context);
    if (wants_verdicts() && make_judge != nullptr) judge_ = make_judge.load()(input, context.target);
    update_report([&] { report_ = std::make_unique<ReportFiles>(folder_, trace()); });
  }

  void before(const Pass& pass, const Module& /*input*/) override {
    update_report([&] { report_->begin_pass(pass.name); });
  }

  void after(const Pass& pass, const PassResult& result) override {
    TraceRecorder::after(pass, result);
    if (judge_) last_stage().verdict = judge_(pass, result.module);
    show_last_stage();
  }

  void failed(const Pass& pass, const PassResult& result, std::string_view error) override {
    TraceRecorder::failed(pass, result, error);
    show_last_stage();
    finish();
  }

  void emitted(std::string_view source) override {
    TraceRecorder::emitted(source);
    update_report([&] { report_->complete(trace()); });
  }

  void explained(std::string_view json) override {
    TraceRecorder::explained(json);
    update_report([&] { report_->complete(trace()); });
  }

  void finish() override {
    if (terminal_) show(render_summary(trace()));
    update_report([&] { report_->complete(trace()); });
    if (html_) show(fmt::format("pass diff report: {}\n", report_->path()));
  }

 private:
  void show_last_stage() {
    if (terminal_ && (matches(filter_, last_stage().name) || !last_stage().failure.empty())) {
      show(render_stage(trace(), trace().stages.size() - 1, {.colour = wants_colour(stderr)}));
    }
    update_report([&] { report_->add_last_pass(trace()); });
  }

  template <class Update>
  void update_report(const Update& update) {
    if (!html_) return;
    try {
      update();
    } catch (const std::exception& failure) {
      show(fmt::format("warning: cannot write a pass diff report in '{}': {}\n", folder_, failure.what()));
      html_ = false;
    }
  }

  bool terminal_;
  bool html_;
  std::string folder_;
  std::string filter_ = environment("TILELANG_PASS_DIFF_FILTER");
  std::unique_ptr<ReportFiles> report_;
  PassJudge judge_;
};

}  // namespace

void TraceRecorder::start(const Module& input, const PassContext& context) {
  trace_ = {.kernel = input->entry, .target = context.target.str()};
  trace_.input_facts = examine(input, trace_.input, trace_.files);
  last_ = input;
}

void TraceRecorder::after(const Pass& pass, const PassResult& result) {
  Trace::Stage stage{.name = pass.name, .milliseconds = result.milliseconds};
  if (result.module.same_as(last_)) {
    stage.text = trace_.text_before(trace_.stages.size());
    stage.facts = trace_.facts_before(trace_.stages.size());
  } else {
    stage.facts = examine(result.module, stage.text, trace_.files);
  }
  for (const Remark& remark : result.remarks) stage.remarks.push_back({remark.span.str(), remark.text});
  trace_.stages.push_back(std::move(stage));
  last_ = result.module;
}

void TraceRecorder::failed(const Pass& pass, const PassResult& result, std::string_view error) {
  TraceRecorder::after(pass, result);
  trace_.stages.back().failure = error;
}

void TraceRecorder::emitted(std::string_view source) {
  trace_.source.clear();
  trace_.source_origins.clear();
  for (int number = 1; !source.empty();) {
    const std::string_view line = source.substr(0, std::min(source.find('\n'), source.size() - 1) + 1);
    source.remove_prefix(line.size());
    if (!line.starts_with(kOriginMark) || !line.ends_with('\n')) {
      trace_.source += line;
      ++number;
      continue;
    }
    int file_line = 0;
    std::from_chars(line.data() + kOriginMark.size(), line.data() + line.size(), file_line);
    const size_t start = line.find(' ', kOriginMark.size()) + 1;
    const auto file = std::ranges::find(trace_.files, line.substr(start, line.size() - 1 - start), &Trace::File::path);
    if (file != trace_.files.end()) {
      trace_.source_origins.push_back({number, static_cast<int>(file - trace_.files.begin()), file_line});
    }
  }
}

PassDiffMode parse_pass_diff_mode(std::string_view value) {
  std::string word;
  for (const unsigned char byte : value) {
    if (std::isspace(byte) == 0) word += static_cast<char>(std::tolower(byte));
  }
  if (word.empty() || word == "0" || word == "false" || word == "no" || word == "off") return PassDiffMode::Off;
  if (word == "html") return PassDiffMode::Html;
  return word == "both" ? PassDiffMode::Both : PassDiffMode::Terminal;
}

std::shared_ptr<Instrument> make_pass_diff_instrument(PassDiffMode mode, std::string folder) {
  return mode == PassDiffMode::Off ? nullptr : std::make_shared<PassDiff>(mode, std::move(folder));
}

std::string pass_diff_folder() {
  const std::string folder = environment("TILELANG_PASS_DIFF_OUTPUT");
  return folder.empty() ? kDefaultFolder : folder;
}

std::shared_ptr<Instrument> pass_diff_hook() {
  return is_installed ? make_pass_diff_instrument(requested_mode(), pass_diff_folder()) : nullptr;
}

bool pass_diff_hook_writes_report() {
  return is_installed && (requested_mode() == PassDiffMode::Html || requested_mode() == PassDiffMode::Both);
}

void install_pass_diff_hook() {
  is_installed = true;
  if (!pass_diff_hook_writes_report()) return;
  std::error_code reported_by_the_first_compilation;
  std::filesystem::create_directories(pass_diff_folder(), reported_by_the_first_compilation);
}

void uninstall_pass_diff_hook() { is_installed = false; }

void set_pass_judge(PassJudgeMaker maker) { make_judge = maker; }

}  // namespace tilec
