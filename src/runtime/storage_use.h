#pragma once

#include <unordered_set>

#include "tilec/ir/module.h"

namespace tilec {

/// The storages, by their `data` variables, that some code may read and write.
struct StorageUse {
  std::unordered_set<const Node*> read;
  std::unordered_set<const Node*> written;
};

/// Follows Invokes into the other functions of `module`.
StorageUse find_storage_use(const Module& module, const Stmt& body);

}  // namespace tilec
