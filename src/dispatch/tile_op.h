#pragma once

#include <string>

#include "tilec/dispatch/dispatcher.h"

namespace tilec {

/// The `dispatch` field of any tile op. For another statement it is empty.
std::string dispatch_of(const Stmt& op);
Stmt with_dispatch(const Stmt& op, const std::string& variant);

/// A predicate whose check takes the fields of the op's node type.
template <class N>
Predicate predicate(std::string name, Verdict (*check)(const N&, const Site&)) {
  return {std::move(name), [check](const Stmt& op, const Site& site) { return check(*op.as<N>(), site); }};
}

/// A lowering that takes the fields of the op's node type.
template <class N>
auto lowering(Stmt (*lower)(const N&, const Site&)) {
  return [lower](const Stmt& op, const Site& site) { return lower(*op.as<N>(), site); };
}

/// Accepts targets that have `feature`.
Predicate needs_feature(const std::string& feature);

}  // namespace tilec
