#include "tilec/backends/common/plan_json.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "backends/common/identifiers.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/launch_plan.h"

namespace tilec {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

/// In the order of UnaryOp and BinaryOp.
constexpr const char* kUnaryNames[] = {"neg", "not", "~"};
constexpr const char* kBinaryNames[] = {"+",   "-",   "*",  "/", "//", "%",  "truncdiv", "truncmod",
                                        "min", "max", "&",  "|", "^",  "<<", ">>",       "and",
                                        "or",  "==",  "!=", "<", "<=", ">",  ">="};
static_assert(std::size(kBinaryNames) == static_cast<size_t>(BinaryOp::Ge) + 1);

class PlanWriter {
 public:
  explicit PlanWriter(LaunchPlan plan) : plan_(std::move(plan)) {}

  Json write(const Target& target) {
    for (const Parameter& parameter : plan_.parameters)
      name_of(parameter.buffer ? parameter.buffer->data : parameter.var, parameter.name);
    Json parameters = Json::array();
    for (const Parameter& parameter : plan_.parameters) parameters.push_back(describe(parameter));
    Json kernels = Json::array();
    for (const DeviceFunction& function : plan_.functions) kernels.push_back(describe(function));
    return {{"version", kVersion},
            {"target", target.str()},
            {"parameters", parameters},
            {"kernels", kernels},
            {"steps", steps(plan_.steps)}};
  }

 private:
  /// Variables that the user named alike get a suffix.
  const std::string& name_of(const Var& var, const std::string& wanted = {}) {
    const auto [entry, is_new] = names_.try_emplace(var.get(), wanted.empty() ? var.name() : wanted);
    const std::string stem = entry->second;
    for (int suffix = 1; is_new && !taken_.insert(entry->second).second; ++suffix)
      entry->second = fmt::format("{}_{}", stem, suffix);
    return entry->second;
  }

  static Json number(Scalar value) {
    if (value.dtype == DType::Bool) return value.bits != 0;
    if (is_signed_int(value.dtype)) return value.as_int();
    if (!is_float(value.dtype)) return value.bits;
    const double real = value.as_double();
    return std::isfinite(real) ? Json(real)
                               : Json::array({"/", std::isnan(real) ? 0.0 : std::copysign(1.0, real), 0.0});
  }

  Json list(const Exprs& operands, Json items = Json::array()) {
    for (const Expr& operand : operands) items.push_back(expr(operand));
    return items;
  }

  Json expr(const Expr& value) {
    const auto apply = [&](const std::string& op, const Exprs& operands) { return list(operands, Json::array({op})); };
    if (const auto known = scalar_of(value)) return number(*known);
    if (const Var var = downcast<Var>(value)) return name_of(var);
    if (const auto* cast = value.as<Cast>()) return apply(std::string(tilec::name_of(cast->dtype)), {cast->value});
    if (const auto* unary = value.as<Unary>()) return apply(kUnaryNames[static_cast<int>(unary->op)], {unary->a});
    if (const auto* binary = value.as<Binary>())
      return apply(kBinaryNames[static_cast<int>(binary->op)], {binary->a, binary->b});
    if (const auto* choice = value.as<Select>())
      return apply("if", {choice->condition, choice->true_value, choice->false_value});
    if (const auto* applied = value.as<Call>()) return apply(applied->op->name, applied->args);
    throw error(value.span(), "the host cannot compute this");
  }

  Json with_layout(Json entry, const Buffer& buffer) {
    entry["dtype"] = tilec::name_of(buffer->dtype);
    entry["shape"] = list(buffer->shape);
    if (!buffer->strides.empty()) entry["strides"] = list(buffer->strides);
    entry["alignment"] = std::max<int64_t>(buffer->alignment, bytes_of(buffer->dtype));
    return entry;
  }

  Json describe(const Parameter& parameter) {
    if (!parameter.buffer) return {{"name", name_of(parameter.var)}, {"dtype", tilec::name_of(parameter.var.dtype())}};
    Json entry = with_layout({{"name", name_of(parameter.buffer->data)}}, parameter.buffer);
    entry["read"] = parameter.read;
    entry["written"] = parameter.written;
    return entry;
  }

  static Json describe(const DeviceFunction& function) {
    Json types = Json::array();
    for (const Var& param : function.func->params)
      types.push_back(buffer_of(function.func, param) ? "tensor" : tilec::name_of(param.dtype()));
    return {{"name", c_identifier(function.name)},
            {"threads", function.threads},
            {"shared_bytes", function.shared_bytes},
            {"arguments", types}};
  }

  Json launch(const Invoke& invoke) {
    const DeviceFunction& callee = *std::ranges::find(plan_.functions, invoke.callee, &DeviceFunction::name);
    Substitution given;
    for (size_t n = 0; n < invoke.args.size(); ++n) given[callee.func->params[n].get()] = invoke.args[n];
    Exprs grid(3, 1);
    for (size_t axis = 0; axis < callee.grid.size(); ++axis) grid[axis] = substitute(callee.grid[axis], given);
    return {{"launch", c_identifier(callee.name)}, {"grid", list(grid)}, {"arguments", list(invoke.args)}};
  }

  Json step(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) return {{"let", name_of(let->var)}, {"value", expr(let->value)}};
    if (const auto* alloc = stmt.as<Alloc>())
      return with_layout({{"allocate", name_of(alloc->buffer->data)}}, alloc->buffer);
    if (const auto* assume = stmt.as<Assume>()) return {{"assume", expr(assume->condition)}};
    if (const auto* check = stmt.as<Assert>()) return {{"assert", expr(check->condition)}, {"message", check->message}};
    if (const auto* branch = stmt.as<If>())
      return {{"if", expr(branch->condition)}, {"then", steps(branch->then_case)}, {"else", steps(branch->else_case)}};
    if (const auto* loop = stmt.as<For>())
      return {{"for", name_of(loop->var)},
              {"from", expr(loop->min)},
              {"count", expr(loop->extent)},
              {"do", steps(loop->body)}};
    if (const auto* invoke = stmt.as<Invoke>()) return launch(*invoke);
    throw error(stmt.span(), "this statement cannot run outside T.Kernel");
  }

  Json steps(const Stmt& body) {
    Json items = Json::array();
    for (const Stmt& stmt : statements_of(body)) {
      if (stmt.kind() != NodeKind::View) items.push_back(step(stmt));
    }
    return items;
  }

  LaunchPlan plan_;
  std::unordered_map<const Node*, std::string> names_;
  std::set<std::string> taken_;
};

}  // namespace

std::string plan_json(const Module& lowered, const Target& target) {
  const Json plan = PlanWriter(make_launch_plan(lowered)).write(target);
  const auto compact = [](const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); };
  // One line for each parameter, kernel and step.
  std::string text;
  for (const auto& [key, value] : plan.items()) {
    text += fmt::format("{}\n  \"{}\": ", text.empty() ? "{" : ",", key);
    if (!value.is_array() || value.empty()) {
      text += compact(value);
      continue;
    }
    for (size_t n = 0; n < value.size(); ++n) text += (n == 0 ? "[\n    " : ",\n    ") + compact(value[n]);
    text += "\n  ]";
  }
  return text + "\n}\n";
}

}  // namespace tilec
