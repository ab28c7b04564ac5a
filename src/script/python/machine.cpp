// Questions that factories ask about the machine, answered from the target.

#include <charconv>

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

const Target& target_of(const Evaluator& ev) {
  if (!ev.options.target) throw ev.fail("this asks about the machine, but no target is given");
  return *ev.options.target;
}

/// 90 for sm_90a, and 0 for a target that has no compute capability.
int capability_of(const Evaluator& ev) {
  const std::string& arch = target_of(ev).arch;
  int capability = 0;
  if (arch.starts_with("sm_")) std::from_chars(arch.data() + 3, arch.data() + arch.size(), capability);
  return capability;
}

Value capability(Evaluator& ev, Args /*args*/) { return ev.tuple({capability_of(ev) / 10, capability_of(ev) % 10}); }
Value processors(Evaluator& ev, Args /*args*/) { return target_of(ev).processors; }
Value device_name(Evaluator& ev, Args /*args*/) { return ev.text(target_of(ev).str()); }

Value shared_bytes(Evaluator& ev, Args /*args*/) {
  const int64_t bytes = target_of(ev).max_shared_bytes;
  return bytes > 0 ? bytes : int64_t{INT32_MAX};
}

Value properties(Evaluator& ev, Args args) {
  const Target& target = target_of(ev);
  return ev.record("device properties", {{"name", device_name(ev, args)},
                                         {"gcnArchName", ev.text(target.arch)},
                                         {"major", capability_of(ev) / 10},
                                         {"minor", capability_of(ev) % 10},
                                         {"multi_processor_count", target.processors},
                                         {"warp_size", target.warp_size},
                                         {"max_threads_per_block", target.max_threads},
                                         {"shared_memory_per_block", shared_bytes(ev, args)},
                                         {"shared_memory_per_block_optin", shared_bytes(ev, args)},
                                         {"shared_memory_per_multiprocessor", shared_bytes(ev, args)}});
}

Value compute_version(Evaluator& ev, Args /*args*/) {
  return ev.text(fmt::format("{}.{}", capability_of(ev) / 10, capability_of(ev) % 10));
}

Value fp8_type(Evaluator& ev, Args args) {
  const bool is_e5m2 = args.text("fp8_format", "e4m3") == "e5m2";
  if (ev.target() && ev.target()->has("mfma-fnuz")) return is_e5m2 ? DType::Float8E5M2FNUZ : DType::Float8E4M3FNUZ;
  return is_e5m2 ? DType::Float8E5M2 : DType::Float8E4M3;
}

// By the last part of the name, since tilelang and torch have moved these between modules.
constexpr Native kQuestions[] = {
    {"current_device", "", [](Evaluator&, Args) { return Value(0); }},
    {"determine_fp8_type", "fp8_format?", fp8_type},
    {"device_count", "", [](Evaluator&, Args) { return Value(1); }},
    {"get_cuda_device_properties", "* **", properties},
    {"get_device_capability", "* **", capability},
    {"get_device_name", "* **", device_name},
    {"get_device_properties", "* **", properties},
    {"get_max_dynamic_shared_size_bytes", "* **", shared_bytes},
    {"get_num_sms", "* **", processors},
    {"get_shared_memory_per_block", "* **", shared_bytes},
    {"get_target_compute_version", "* **", compute_version},
    {"is_available", "", [](Evaluator& ev, Args) -> Value { return target_of(ev).kind != "cpu"; }},
    {"parse_compute_version", "* **", capability},
};

}  // namespace

std::optional<Value> machine_attribute(Evaluator& evaluator, const std::string& full_name) {
  if (full_name == "torch.version.hip" || full_name == "torch.version.cuda") {
    const bool is_rocm = evaluator.options.target && evaluator.options.target->kind == "rocm";
    if (is_rocm != full_name.ends_with("hip")) return Value();
    return evaluator.text(is_rocm ? "6.0" : "12.0");
  }
  if (!full_name.starts_with("torch.cuda.") && !full_name.starts_with("tilelang.")) return std::nullopt;
  const Native* question = find_native(kQuestions, full_name.substr(full_name.rfind('.') + 1));
  return question != nullptr ? std::optional(evaluator.builtin(*question, full_name)) : std::nullopt;
}

}  // namespace tilec::script
