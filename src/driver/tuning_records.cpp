#include "src/driver/tuning_records.h"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "src/driver/lowering.h"
#include "src/ir/rearrangements.h"
#include "src/ir/step_marks.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "tilec/ir/structural.h"

namespace tilec {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "tilec-tuning";
constexpr int kVersion = 2;
constexpr std::string_view kOutcomes[] = {"timed", "failed", "wrong", "timed out"};

TuningRecord from_json(const Json& line) {
  if (line.at("format").get<std::string>() != kFormat) throw internal_error("its format is not '{}'", kFormat);
  const Json& version = line.at("version");
  if (version != 1 && version != kVersion) {
    throw internal_error("it has version {}, and this Tilec reads 1 and {}", version.dump(), kVersion);
  }
  TuningRecord record;
  line.at("kernel").get_to(record.kernel);
  line.at("program").get_to(record.program);
  line.at("target").get_to(record.target);
  if (version != 1) line.at("device").get_to(record.device);
  line.at("inputs").get_to(record.inputs);
  line.at("options").get_to(record.options);
  line.at("values").get_to(record.trial.values);
  record.trial.outcome = outcome_named(line.at("outcome").get<std::string>());
  if (record.trial.outcome == Trial::Outcome::Timed) {
    line.at("median_ms").get_to(record.trial.milliseconds);
  } else {
    line.at("report").get_to(record.trial.report);
  }
  record.trial.resumed = true;
  return record;
}

/// Starts a new line first if an earlier writer was stopped in the middle of one.
void append_text(const std::string& path, std::string text) {
  const int file = open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  char last = '\n';
  if (!text.empty() && pread(file, &last, 1, lseek(file, 0, SEEK_END) - 1) == 1 && last != '\n') text.insert(0, "\n");
  errno = file < 0 ? errno : ENOSPC;  // which is what a short write means
  const bool is_written = file >= 0 && write(file, text.data(), text.size()) == std::ssize(text);
  const int code = errno;
  if (file >= 0) close(file);
  if (!is_written) throw error({}, "cannot write '{}': {}", path, std::generic_category().message(code));
}

}  // namespace

void TuningRecord::set_program(const Module& module) {
  kernel = module->entry;
  // Release 0.1 read the same source with no marks, and with loops for these ops.
  program = fmt::format("{:016x}", structural_hash(without_rearrangements(without_step_marks(module))));
}

std::string device_model(const Target& target, int device) {
  try {
    return backend_of(target).open_device_at(device)->model();
  } catch (const Unavailable&) {
    return {};
  }
}

std::string_view name_of(Trial::Outcome outcome) { return kOutcomes[static_cast<size_t>(outcome)]; }

Trial::Outcome outcome_named(std::string_view name) {
  const auto* outcome = std::ranges::find(kOutcomes, name);
  if (outcome == std::end(kOutcomes)) throw internal_error("its outcome is unknown");
  return static_cast<Trial::Outcome>(outcome - kOutcomes);
}

std::vector<TuningRecord> read_records(const std::string& path) { return parse_records(path, read_file(path)); }

std::vector<TuningRecord> parse_records(const std::string& path, std::string lines) {
  const auto file = std::make_shared<SourceFile>(path, std::move(lines));
  std::vector<TuningRecord> records;
  for (int number = 1, count = static_cast<int>(std::ranges::count(file->text(), '\n')) + 1; number <= count;
       ++number) {
    const std::string_view text = file->line(number);
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (line.is_discarded() && (text.empty() || text.starts_with('{'))) continue;
    try {
      if (!line.is_object()) throw internal_error("it is not a JSON object");
      records.push_back(from_json(line));
    } catch (const std::exception& failure) {
      throw error(Span(file, number, 1), "this is not a tuning record: {}", failure.what());
    }
  }
  return records;
}

std::string line_of(const TuningRecord& record) {
  Json line{{"format", kFormat},         {"version", kVersion},           {"kernel", record.kernel},
            {"program", record.program}, {"target", record.target},       {"inputs", record.inputs},
            {"options", record.options}, {"values", record.trial.values}, {"device", record.device}};
  line["outcome"] = name_of(record.trial.outcome);
  if (record.trial.outcome == Trial::Outcome::Timed) {
    line["median_ms"] = record.trial.milliseconds;
  } else {
    line["report"] = record.trial.report;
  }
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

void append_record(const std::string& path, const TuningRecord& record) { append_text(path, line_of(record)); }

void create_records(const std::string& path) { append_text(path, ""); }

}  // namespace tilec
