#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tilec/ir/module.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/target.h"

namespace tilec {

/// A pass's reason for something that it did or declined to do.
struct Remark {
  /// What `tilec explain` makes of it.
  enum class Topic : uint8_t {
    Other,
    Variant,     ///< which variant a tile op has, and why no faster one
    Plan,        ///< a part of the schedule; with a `buffer`, that the load at `span` runs ahead into it
    NoPrefetch,  ///< why a load, or the loads of a loop, cannot run ahead
    Conversion,  ///< why a fragment passes through `buffer` here
    Demotion,    ///< why the fragment `buffer` is in shared memory throughout
  };

  Span span;
  std::string text;
  Topic topic = Topic::Other;
  std::string buffer;
};

/// Everything that a pass may know besides the IR. Each compilation has its own.
struct PassContext {
  Target target;
  /// By keys such as "tl.enable_fast_math": the entry function's own, overridden by the caller's.
  Attrs configs;
  /// For the toolchain: the entry function's own, then the caller's.
  std::vector<std::string> compile_flags;
  /// The remarks of the running pass. The pass manager takes them after each one.
  std::vector<Remark> remarks;
  /// The parts of the running pass that are to be left out.
  std::vector<std::string> skipped_parts;

  bool skips(std::string_view part) const { return std::ranges::count(skipped_parts, part) > 0; }
  bool enabled(std::string_view config) const { return constant_of(configs.get(config)).value_or(0) != 0; }
  void remark(Span span, std::string text, Remark::Topic topic = Remark::Topic::Other, std::string buffer = {}) {
    remarks.push_back({std::move(span), std::move(text), topic, std::move(buffer)});
  }
};

/// A function from IR to IR, and what the pass manager must know of it.
struct Pass {
  std::string name;
  /// One line for `tilec opt --list`.
  std::string summary;
  /// The forms that it accepts; empty for any.
  std::vector<Form> needs;
  /// The form that it gives, if that differs from what it was given.
  std::optional<Form> gives;
  /// Whether the pipeline still works without it.
  bool skippable = false;
  /// Whether it may reorder sums or change precision, so that results agree only within a tolerance.
  bool changes_rounding = false;
  std::function<Module(const Module&, PassContext&)> run;
  /// The names of things that it does, each of which can be skipped like a pass.
  std::vector<std::string> parts;
};

/// Makes the `run` of a pass that treats each function of a module alone.
inline auto on_each_function(std::function<PrimFunc(const PrimFunc&, PassContext&)> transform) {
  return [transform = std::move(transform)](const Module& module, PassContext& context) {
    ModuleNode result = *module;
    bool changed = false;
    for (const auto& entry : module->functions) {
      PrimFunc transformed = transform(entry.second, context);
      changed = changed || !transformed.same_as(entry.second);
      result.functions.set(NameMap<PrimFunc>::name_of(entry), std::move(transformed));
    }
    return changed ? Module(std::move(result), module.span()) : module;
  };
}

}  // namespace tilec
