#pragma once

#include "tools/python/native/arguments.h"

namespace tilec::python {

/// What a call does for arguments with one key. It borrows from a `tilec._calls.Plan`, which must outlive it.
class Plan {
 public:
  explicit Plan(PyObject* fields);

  PyObject* open() const { return open_; }
  /// `given` has the call's arguments, which are also in the tuple and the dict. The defaults and outputs are added.
  Reference run(std::vector<Given>& given, PyObject* positional, PyObject* named);

 private:
  /// The last launch that can be repeated, and its scalars.
  struct Last {
    Kernel::Relaunch relaunch;
    std::vector<std::pair<size_t, Scalar>> numbers;
  };

  bool relaunches(std::span<const Given> given, Stream stream) const;
  void launch_and_remember(std::span<const Given> given, Stream stream);
  void bump_versions(std::span<const Given> given) const;

  PyObject* call_ = nullptr;
  PyObject* open_ = nullptr;
  const HeldKernel* held_ = nullptr;
  std::vector<size_t> sources_;
  std::vector<PyObject*> defaults_;
  std::vector<PyObject*> makers_;
  PyObject* current_stream_ = nullptr;
  std::vector<PyObject*> watchers_;
  std::vector<size_t> written_;
  PyObject* bump_versions_ = nullptr;
  PyObject* gather_ = nullptr;
  std::shared_ptr<const Last> last_;
};

}  // namespace tilec::python
