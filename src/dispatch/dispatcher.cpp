#include "tilec/dispatch/dispatcher.h"

#include <mutex>

#include "src/arith/facts.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"
#include "src/support/stack_trace.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

std::string table_row(std::string_view variant, std::string_view priority, std::string_view outcome) {
  return fmt::format("\n  {:<20} {:>8}  {}", variant, priority, outcome);
}

std::string failure_report(const Stmt& op, const Site& site, const Choice& choice, std::string_view last_row) {
  std::string report = fmt::format("schedule dispatch failed: op={} target={}", primitive_of(op), site.target().kind);
  report += table_row("Variant", "Priority", "Outcome");
  for (const Refusal& refusal : choice.refusals) {
    report += table_row(refusal.variant, std::to_string(refusal.priority),
                        fmt::format("rejected: {}: {}", refusal.predicate, refusal.reason));
  }
  return fmt::format("{}{}\n  opcall: {}", report, last_row, to_script(op));
}

/// Only an InternalError remembers where it was thrown.
std::string describe(const std::exception& failure) {
  const auto* internal = dynamic_cast<const InternalError*>(&failure);
  return fmt::format("exception: {}: {}\n  stack where it was {}, most recent call last:{}",
                     demangle(typeid(failure).name()), failure.what(), internal != nullptr ? "thrown" : "caught",
                     internal != nullptr ? internal->stack_trace() : format_stack(capture_stack()));
}

}  // namespace

bool Site::proves(const Expr& condition) const {
  return facts != nullptr ? facts->proves(condition) : Facts().proves(condition);
}

bool Site::proves_multiple(const Expr& value, int64_t factor) const {
  return facts != nullptr ? facts->proves_multiple(value, factor) : Facts().proves_multiple(value, factor);
}

std::string Choice::describe() const {
  std::string text = variant != nullptr ? variant->name : "no variant";
  for (const Refusal& refusal : refusals) {
    if (!refusal.reason.empty()) text += fmt::format("; {} refused: {}", refusal.variant, refusal.reason);
  }
  return text;
}

Dispatcher& Dispatcher::global() {
  static Dispatcher instance;
  return instance;
}

void Dispatcher::add(Variant variant) {
  const std::unique_lock lock(mutex_);
  for (const auto& known : variants_) {
    if (known->primitive == variant.primitive && known->target_kind == variant.target_kind &&
        known->name == variant.name) {
      throw UsageError(fmt::format("{} already has a variant named '{}'", variant.primitive, variant.name));
    }
  }
  const auto place =
      std::ranges::find_if(variants_, [&](const auto& known) { return known->priority < variant.priority; });
  variants_.insert(place, std::make_unique<const Variant>(std::move(variant)));
}

size_t Dispatcher::size() const {
  const std::shared_lock lock(mutex_);
  return variants_.size();
}

Choice Dispatcher::choose(const Stmt& op, const Site& site) const {
  const std::string forced = dispatch_of(op);
  std::vector<const Variant*> candidates;
  {
    const std::shared_lock lock(mutex_);
    for (const auto& variant : variants_) {
      const bool suits_target =
          variant->target_kind == Variant::kAnyTarget || variant->target_kind == site.target().kind;
      if (variant->primitive == primitive_of(op) && suits_target && (forced.empty() || forced == variant->name)) {
        candidates.push_back(variant.get());
      }
    }
  }
  Choice choice;
  for (const Variant* variant : candidates) {
    const auto refuses = [&](const Predicate& condition) {
      Verdict verdict = condition.check(op, site);
      if (verdict.accepted) return false;
      choice.refusals.push_back({variant->name, variant->priority, condition.name, std::move(verdict.reason)});
      return true;
    };
    if (std::ranges::none_of(variant->when, refuses)) {
      choice.variant = variant;
      break;
    }
  }
  return choice;
}

Choice Dispatcher::require(const Stmt& op, const Site& site) const {
  Choice choice = choose(op, site);
  if (choice.variant != nullptr) return choice;
  const bool is_unknown = choice.refusals.empty() && !dispatch_of(op).empty();
  const std::string row = is_unknown ? fmt::format("\n  no variant named '{}' is registered", dispatch_of(op)) : "";
  throw Diagnostic(op.span(), failure_report(op, site, choice, row));
}

Stmt Dispatcher::lower(const Stmt& op, const Site& site) const {
  const Choice choice = require(op, site);
  if (choice.variant->priority > 0 || choice.describe() != choice.variant->name) {
    site.context.remark(op.span(), fmt::format("{}: {}", primitive_of(op), choice.describe()));
  }
  try {
    return with_default_span(choice.variant->lower(op, site), op.span());
  } catch (Diagnostic& mistake) {
    mistake.locate(op.span());
    throw;
  } catch (const std::exception& failure) {
    const std::string row =
        table_row(choice.variant->name, std::to_string(choice.variant->priority), describe(failure));
    throw InternalError(failure_report(op, site, choice, row));
  }
}

}  // namespace tilec
