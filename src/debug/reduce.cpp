#include <unordered_map>

#include "src/analysis/accesses.h"
#include "src/debug/run_pass.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"
#include "tilec/ir/verifier.h"

namespace tilec {
namespace {

using Alternatives = std::vector<Object>;

/// Ways to drop runs of statements, the longest first.
Alternatives shorter_sequences(const Stmts& items) {
  Alternatives shorter;
  for (size_t run = items.size() / 2; run > 1; run /= 2) {
    for (size_t end = items.size(); end >= run; end -= run) {
      Stmts kept = items;
      kept.erase(kept.begin() + static_cast<ptrdiff_t>(end - run), kept.begin() + static_cast<ptrdiff_t>(end));
      shorter.push_back(seq(kept));
    }
  }
  return shorter;
}

Alternatives smaller_loops(const Stmt& stmt, const For& serial) {
  Alternatives smaller{seq({}), substitute(serial.body, serial.var, serial.min)};
  if (constant_of(serial.extent).value_or(3) > 2) {
    For twice = serial;
    twice.extent = make_int(serial.extent.dtype(), 2);
    smaller.push_back(Stmt(std::move(twice), stmt.span()));
  }
  return smaller;
}

Alternatives smaller_expressions(const Expr& expr) {
  if (expr.kind() <= NodeKind::VarNode || expr.dtype() == DType::Void || expr.dtype() == DType::Handle) return {};
  Alternatives smaller{make_int(expr.dtype(), 1), make_int(expr.dtype(), 0)};
  for_each_child(expr, [&](const Object& child) {
    if (is_expr(child.kind()) && child.get()->dtype == expr.dtype()) smaller.push_back(child);
  });
  return smaller;
}

/// What might stand in a statement's place. Each is smaller, so that reduction ends.
Alternatives smaller_statements(const Stmt& stmt) {
  if (const auto* sequence = stmt.as<Seq>()) return shorter_sequences(sequence->seq);
  if (const auto* serial = stmt.as<For>()) return smaller_loops(stmt, *serial);
  if (const auto* branch = stmt.as<If>()) return {seq({}), branch->then_case, seq({branch->else_case})};
  if (const auto* block = stmt.as<Unordered>()) return {seq({}), block->body};
  Alternatives smaller{seq({})};
  if (stmt.kind() == NodeKind::Gemm || stmt.kind() == NodeKind::Reduce) {
    const Region result = downcast<Region>(accesses_of(stmt).back().site);
    smaller.push_back(Stmt(Fill{result, make_int(result->buffer->dtype, 1)}, stmt.span()));
  }
  if (const auto* launch = stmt.as<Launch>();
      launch != nullptr && std::ranges::any_of(launch->grid, [](const Expr& size) { return constant_of(size) != 1; })) {
    Launch single = *launch;
    single.grid.assign(launch->grid.size(), 1);
    smaller.push_back(Stmt(std::move(single), stmt.span()));
  }
  return smaller;
}

/// The tree with its node number `place`, counted parents first, replaced.
Object replace_at(const Object& root, int64_t& place, const Object& replacement) {
  if (place < 0) return root;
  if (place-- == 0) return replacement;
  return map_child_objects(root, [&](const Object& child) { return replace_at(child, place, replacement); });
}

class Reducer {
 public:
  Reducer(const Finding& finding, const PassContext& context, const Arguments& arguments, const CheckOptions& options)
      : finding_(finding), context_(context), options_(options), best_(finding.input) {
    const Vars& params = entry_of(best_)->params;
    for (size_t i = 0; i < params.size(); ++i)
      arguments_[params[i].get()] = finding.arguments.empty() ? arguments[i] : finding.arguments[i];
    options_.placeholders.clear();
  }

  Module run() {
    const auto statements = [](const Object& node) {
      return is_stmt(node.kind()) ? smaller_statements(Stmt(node.get())) : Alternatives();
    };
    const auto expressions = [](const Object& node) {
      return is_expr(node.kind()) ? smaller_expressions(Expr(node.get())) : Alternatives();
    };
    const auto bypasses = [this](const Object& node) { return without_stopover(node); };
    for (Module previous; !previous.same_as(best_);) {
      previous = best_;
      sweep(statements);
      sweep(bypasses);
      sweep(expressions);
    }
    sweep(without_unused_parameters);
    return best_;
  }

 private:
  /// Lets a tile op take, in place of an operand, another buffer of its shape, so that what lies between can go.
  Alternatives without_stopover(const Object& node) const {
    const auto* region = node.as<RegionNode>();
    Alternatives earlier;
    bool is_past = region == nullptr;
    for_each<Alloc>(best_, [&](const Alloc& alloc, const Object&) {
      is_past = is_past || alloc.buffer.same_as(region->buffer);
      if (is_past || alloc.buffer->shape.size() != region->mins.size()) return;
      if (constant_extents(alloc.buffer->shape) ==
          constant_extents(region->buffer->scope == Scope::Global ? Exprs() : region->buffer->shape)) {
        earlier.push_back(Region({alloc.buffer, region->mins, region->extents}, node.span()));
      }
    });
    return earlier;
  }

  static Alternatives without_unused_parameters(const Object& node) {
    if (node.kind() != NodeKind::PrimFuncNode) return {};
    PrimFuncNode func = *node.as<PrimFuncNode>();
    const auto is_unused = [&](const Var& param) {
      return !contains(func.body, [&](const Object& use) {
        return use.same_as(param) || (use.as<BufferNode>() != nullptr && use.as<BufferNode>()->data.same_as(param));
      });
    };
    std::erase_if(func.buffer_map, [&](const auto& entry) { return is_unused(entry.first); });
    const size_t dropped = std::erase_if(func.params, is_unused) + std::exchange(func.attrs, {}).size();
    return dropped > 0 ? Alternatives{PrimFunc(std::move(func), node.span())} : Alternatives();
  }

  /// Tries the alternatives of each node, from the last node to the first: uses go before their definitions.
  template <class Propose>
  void sweep(const Propose& propose) {
    std::vector<Object> nodes = nodes_of(best_);
    for (auto place = std::ssize(nodes) - 1; place >= 0; --place) {
      for (const Object& alternative : propose(nodes[place])) {
        int64_t countdown = place;
        const Module candidate = downcast<Module>(replace_at(best_, countdown, alternative));
        if (!still_fails(candidate)) continue;
        best_ = candidate;
        nodes = nodes_of(best_);
        place = std::min(place, std::ssize(nodes));
        break;
      }
    }
  }

  static std::vector<Object> nodes_of(const Module& module) {
    std::vector<Object> nodes;
    walk(module, [&](const Object& node) {
      nodes.push_back(node);
      return true;
    });
    return nodes;
  }

  bool still_fails(Module candidate) const {
    try {
      verify(candidate);
      Arguments arguments;
      for (const Var& param : entry_of(candidate)->params) arguments.push_back(arguments_.at(param.get()));
      StageChecker checker({{static_cast<Scale>(finding_.input_set), std::move(arguments)}}, context_.target, options_);
      return checker.start({candidate, finding_.placed}).kind == Finding::Kind::Agrees &&
             run_and_check(finding_.pass, candidate, context_, checker).kind == finding_.kind;
    } catch (const Diagnostic&) {
      return false;
    } catch (const InternalError&) {
      return false;  // the interpreter met IR that verifies but that no front end or pass makes
    }
  }

  const Finding& finding_;
  const PassContext& context_;
  CheckOptions options_;
  Module best_;
  std::unordered_map<const Node*, Argument> arguments_;
};

}  // namespace

Module reduce(const Finding& finding, const PassContext& context, const Arguments& arguments,
              const CheckOptions& options) {
  if (!finding.blames_pass()) throw UsageError("there is nothing to reduce: no pass is to blame");
  return Reducer(finding, context, arguments, options).run();
}

}  // namespace tilec
