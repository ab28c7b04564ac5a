#include "tests/common/kernel_runs.h"

#include <random>
#include <sstream>

#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/compare.h"
#include "tilec/script/load.h"

namespace tilec::testing {
namespace {

class RemarkCollector final : public Instrument {
 public:
  void after(const Pass& /*pass*/, const PassResult& result) override {
    for (const Remark& remark : result.remarks) text += remark.text + "\n";
  }

  std::string text;
};

}  // namespace

Module load_kernel(const std::string& path, std::string_view defines, const std::string& kernel) {
  initialize();
  LoadOptions options{.kernel = kernel};
  std::istringstream words{std::string(defines)};
  for (std::string word; words >> word;)
    options.defines.emplace_back(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  return load_file(TILEC_SOURCE_DIR "/" + path, options).module;
}

Module load_text(const std::string& source) {
  initialize();
  return load_source("import tilelang.language as T\n" + source).module;
}

Arguments sample_arguments(const Module& module) {
  std::mt19937 random(1);
  Arguments arguments;
  for (const Parameter& parameter : parameters_of(module)) {
    if (!parameter.buffer) {
      arguments.emplace_back(Scalar::from_int(parameter.var.dtype(), 3));
      continue;
    }
    HostValues sizes;
    for (const Expr& extent : parameter.buffer->shape) {
      for_each<VarNode>(extent, [&](const VarNode& var, const Object& node) {
        sizes.set(downcast<Var>(node), Scalar::from_int(var.dtype, 40));
      });
    }
    const Tensor tensor(parameter.buffer->dtype, sizes.evaluate(parameter.buffer->shape),
                        sizes.strides_of(parameter.buffer));
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const double value = static_cast<double>(random() % 17) - 8;
      tensor.set(i, Scalar::from_double(tensor.dtype(), is_float(tensor.dtype()) ? value / 4 : value));
    }
    arguments.emplace_back(tensor);
  }
  return arguments;
}

Arguments run_on_samples(const Module& module) {
  Arguments arguments = sample_arguments(module);
  interpret(module, arguments);
  return arguments;
}

::testing::AssertionResult same_results(const Arguments& got, const Arguments& want, DType narrowest) {
  for (size_t i = 0; i < want.size(); ++i) {
    const auto* expected = std::get_if<Tensor>(&want[i]);
    if (expected == nullptr) continue;
    const Tolerance tolerance = narrowest == DType::Void ? Tolerance() : default_tolerance(narrowest, *expected);
    if (const auto difference = compare(std::get<Tensor>(got[i]), *expected, tolerance)) {
      return ::testing::AssertionFailure()
             << "element " << difference->first << " of parameter " << i << " is " << format_value(difference->got)
             << ", not " << format_value(difference->want);
    }
  }
  return ::testing::AssertionSuccess();
}

Lowering lower_with_remarks(const Module& module, CompileOptions options) {
  const auto remarks = std::make_shared<RemarkCollector>();
  options.instruments.push_back(remarks);
  const Module lowered = lower(module, options);
  return {lowered, to_script(lowered), remarks->text};
}

int occurrences(std::string_view text, std::string_view word) {
  int count = 0;
  for (size_t at = text.find(word); at != text.npos; at = text.find(word, at + 1)) ++count;
  return count;
}

}  // namespace tilec::testing
