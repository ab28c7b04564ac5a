#include "src/diff/json_view.h"

#include <nlohmann/json.hpp>

namespace tilec {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json encode(const std::vector<Digit>& digits) {
  Json list = Json::array();
  for (const Digit& digit : digits)
    list.push_back({{"axis", digit.axis}, {"radix", digit.radix}, {"stride", digit.stride}});
  return list;
}

Json encode(const std::vector<Trace::File>& files) {
  Json list = Json::array();
  for (const Trace::File& file : files) list.push_back({{"path", file.path}, {"text", file.text}});
  return list;
}

Json encode(const std::string& text, const Trace::Facts& facts) {
  std::vector<int> origins;
  for (const Trace::Origin& origin : facts.origins)
    origins.insert(origins.end(), {origin.line, origin.file, origin.file_line});
  Json fragments = Json::array();
  for (const auto& [name, layout] : facts.fragments) {
    fragments.push_back({{"name", name},
                         {"shape", layout.shape()},
                         {"first_thread", layout.first_thread()},
                         {"threads", encode(layout.threads())},
                         {"registers", encode(layout.registers())}});
  }
  return {{"text", text},
          {"origins", origins},
          {"fragments", fragments},
          {"shared_bytes", facts.shared_bytes},
          {"registers", facts.registers},
          {"barriers", facts.barriers}};
}

Json encode(const Trace::Stage& stage) {
  Json value = encode(stage.text, stage.facts);
  value.update({{"name", stage.name},
                {"milliseconds", stage.milliseconds},
                {"failure", stage.failure},
                {"verdict", stage.verdict},
                {"remarks", Json::array()}});
  for (const Trace::Remark& remark : stage.remarks)
    value["remarks"].push_back({{"place", remark.place}, {"text", remark.text}});
  return value;
}

}  // namespace

std::string input_json(const Trace& trace) {
  Json value = encode(trace.input, trace.input_facts);
  value["files"] = encode(trace.files);
  return dump(value);
}

std::string stage_json(const Trace& trace, size_t index) {
  const Trace::Stage& stage = trace.stages[index];
  return stage.text == trace.text_before(index) ? "{}" : dump(encode(stage.text, stage.facts));
}

std::string source_json(const Trace& trace) { return dump(encode(trace.source, {.origins = trace.source_origins})); }

std::string render_json(const Trace& trace) {
  Json stages = Json::array();
  for (const Trace::Stage& stage : trace.stages) stages.push_back(encode(stage));
  return dump({{"format", "tilec-trace"},
               {"version", kVersion},
               {"kernel", trace.kernel},
               {"target", trace.target},
               {"files", encode(trace.files)},
               {"input", encode(trace.input, trace.input_facts)},
               {"stages", std::move(stages)},
               {"explanation", trace.explanation.empty() ? Json() : Json::parse(trace.explanation)},
               {"source", encode(trace.source, {.origins = trace.source_origins})}}) +
         '\n';
}

}  // namespace tilec
