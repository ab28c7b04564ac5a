#include <random>
#include <unordered_set>

#include "src/analysis/accesses.h"
#include "src/debug/stage_checker.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kDrawnSize = 80;

/// The variables and storages whose values may reach an address or a loop bound.
std::unordered_set<const Node*> steering_values(const Stmt& body) {
  std::unordered_set<const Node*> steering;
  const auto add = [&](const Object& operand) {
    walk(operand, [&](const Object& node) {
      if (node.kind() == NodeKind::VarNode) steering.insert(node.get());
      if (const auto* buffer = node.as<BufferNode>()) steering.insert(buffer->data.get());
      return true;
    });
  };
  for (const Access& access : accesses_of(body)) {
    for (const Expr& index : access.indices()) add(index);
  }
  for (size_t known = SIZE_MAX; std::exchange(known, steering.size()) != steering.size();) {
    walk(body, [&](const Object& node) {
      if (const auto* serial = node.as<For>()) add(serial->min + serial->extent);
      if (const auto* repeat = node.as<While>()) add(repeat->condition);
      for (const Expr& extent : node.as<Launch>() != nullptr ? node.as<Launch>()->grid : Exprs()) add(extent);
      if (const auto* let = node.as<Let>(); let != nullptr && steering.contains(let->var.get())) add(let->value);
      if (const auto* write = node.as<Store>(); write != nullptr && steering.contains(write->buffer->data.get()))
        add(write->value);
      if (const auto* copy = node.as<Copy>(); copy != nullptr && steering.contains(copy->dst->buffer->data.get()))
        add(copy->src);
      return is_stmt(node.kind());
    });
  }
  return steering;
}

/// Throws Inconclusive for an integer input that steers the kernel, since no drawn value would be meaningful.
Arguments draw_arguments(const Module& module) {
  const auto steering = steering_values(entry_of(module)->body);
  std::mt19937_64 random(0);
  const auto draw = [&](DType dtype) {
    return Scalar::from_double(dtype, (static_cast<double>(random() % 2001) - 1000) / (is_float(dtype) ? 1000 : 125));
  };
  Arguments arguments;
  for (const Parameter& parameter : parameters_of(module)) {
    const Buffer& buffer = parameter.buffer;
    const DType dtype = buffer ? buffer->dtype : parameter.var.dtype();
    if (!is_float(dtype) && steering.contains(buffer ? buffer->data.get() : parameter.var.get())) {
      throw Inconclusive(fmt::format(
          "'{}' reaches an address or a bound, so it cannot be drawn; give it to tilec bisect", parameter.name));
    }
    if (!buffer) {
      arguments.emplace_back(draw(dtype));
      continue;
    }
    HostValues sizes;
    for (const Expr& extent : buffer->shape) {
      for_each<VarNode>(extent, [&](const VarNode& var, const Object& node) {
        sizes.set(downcast<Var>(node), Scalar::from_int(var.dtype, kDrawnSize));
      });
    }
    const Tensor tensor(dtype, sizes.evaluate(buffer->shape),
                        all_constant(buffer->strides) ? sizes.strides_of(buffer) : Extents());
    for (int64_t i = 0, size = parameter.read ? tensor.size() : 0; i < size; ++i) tensor.set(i, draw(dtype));
    arguments.emplace_back(tensor);
  }
  return arguments;
}

std::string describe(const Finding& finding) {
  switch (finding.kind) {
    case Finding::Kind::Agrees: return "agrees";
    case Finding::Kind::Inconclusive: return "inconclusive: " + finding.report;
    case Finding::Kind::BadProgram: return "inconclusive: the program faults before any pass: " + finding.report;
    default: return fmt::format("first bad pass: {}\n{}", finding.pass.name, finding.report);
  }
}

}  // namespace

PassJudge make_pass_judge(const Module& input, const Target& target) {
  std::shared_ptr<StageChecker> checker;
  std::string obstacle;
  try {
    checker = std::make_shared<StageChecker>(draw_arguments(input), target, CheckOptions());
    if (const Finding baseline = checker->start(input); baseline.kind != Finding::Kind::Agrees)
      obstacle = describe(baseline);
  } catch (const Inconclusive& doubt) {
    obstacle = describe({Finding::Kind::Inconclusive, doubt.what()});
  } catch (const Diagnostic& misfit) {
    obstacle = describe({Finding::Kind::Inconclusive, "no inputs could be drawn: " + misfit.message()});
  }
  // Once something is wrong, later stages have nothing to be compared with.
  return [checker, obstacle](const Pass& pass, const Module& module) mutable {
    if (!obstacle.empty()) checker = nullptr;
    if (!checker) return std::exchange(obstacle, {});
    if (!checker->meets_assumptions(module)) {
      checker = nullptr;
      return describe({Finding::Kind::Inconclusive, "the drawn inputs break what this pass assumes"});
    }
    const Finding finding = checker->check(pass, module);
    if (finding.kind != Finding::Kind::Agrees) checker = nullptr;
    return describe(finding);
  };
}

}  // namespace tilec
