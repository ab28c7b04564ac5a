#pragma once

#include <stdexcept>

namespace tilec {

/// A kernel went wrong while it ran: a race, a deadlock, a bad access, a failed assertion.
/// `what()` is the whole report, with the user's lines where they are known.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The interpreter cannot say what a kernel does: it has an opaque op, or needs too much work.
class Inconclusive : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tilec
