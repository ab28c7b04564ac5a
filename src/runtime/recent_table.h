#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "src/support/hash.h"

namespace tilec {

/// Remembers what was worked out for recent launches, by a key of words. When it is full it starts again.
/// Safe from many threads.
template <class Value>
class RecentTable {
 public:
  using Key = std::vector<uint64_t>;

  /// Null if the key is not known.
  std::shared_ptr<const Value> find(const Key& key) const {
    const std::scoped_lock lock(mutex_);
    if (last_ == nullptr || last_->first != key) {
      const auto found = values_.find(key);
      if (found == values_.end()) return nullptr;
      last_ = &*found;
    }
    return last_->second;
  }

  void insert(const Key& key, std::shared_ptr<const Value> value) {
    const std::scoped_lock lock(mutex_);
    if (values_.size() >= kMostEntries) values_.clear();
    last_ = &*values_.insert_or_assign(key, std::move(value)).first;
  }

 private:
  static constexpr size_t kMostEntries = 1024;

  struct Hash {
    size_t operator()(const Key& key) const {
      return hash_bytes({reinterpret_cast<const char*>(key.data()), key.size() * sizeof(uint64_t)});
    }
  };

  mutable std::mutex mutex_;
  std::unordered_map<Key, std::shared_ptr<const Value>, Hash> values_;
  mutable const std::pair<const Key, std::shared_ptr<const Value>>* last_ = nullptr;
};

}  // namespace tilec
