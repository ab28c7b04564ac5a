#pragma once

#include <atomic>
#include <mutex>

namespace tilec {

/// The result of the first call of the lambda `make` that does not throw. A plain static would do, except that
/// ThreadSanitizer reports a race when one thread's initialiser throws and another thread tries again.
template <class Make>
const auto& first_success(const Make& make) {
  static std::atomic<const decltype(make())*> made;
  if (const auto* value = made.load()) return *value;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static const auto value = make();
  made = &value;
  return value;
}

}  // namespace tilec
