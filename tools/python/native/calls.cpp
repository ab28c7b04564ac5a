// A warm call: from the arguments to a key, and from the key to a plan.

#include "tools/python/native/arguments.h"

#include <bit>

#include "tools/python/native/host_copies.h"
#include "tools/python/native/plan.h"

namespace tilec::python {
namespace {

constexpr const char* kPlan = "tilec.Plan";
constexpr Py_ssize_t kMostPlans = 4096;
constexpr Py_ssize_t kUsualExtras = 4;
constexpr int kDeepestValue = 8;

/// All about a call's arguments but the tensors' addresses and the values of open numbers.
class Key {
 public:
  /// `open` is a set of the positions and keywords whose numbers are the kernel's own arguments. Each object that the
  /// key knows by its address is added to `kept`, a list, unless that is null.
  Key(PyObject* open, PyObject* kept) : open_(open), kept_(kept) { words_.reserve(64); }

  /// `keyword` is null for a positional argument.
  void add(const Given& given, size_t position, PyObject* keyword) {
    if (keyword != nullptr) {
      words_.push_back(0);
      add_address(keyword);
    }
    if (given.is_tensor()) {
      const DLTensor& tensor = given.tensor;
      add_type(given.object);
      words_.push_back(uint64_t{std::bit_cast<uint32_t>(tensor.dtype)} << 32 | tensor.ndim << 16 |
                       (tensor.strides != nullptr ? 1 << 8 : 0) | given.flags);
      words_.push_back(std::bit_cast<uint64_t>(tensor.device));
      for (int axis = 0; axis < tensor.ndim; ++axis) {
        words_.push_back(tensor.shape[axis]);
        if (tensor.strides != nullptr) words_.push_back(tensor.strides[axis]);
      }
    } else if (given.kind == Given::Kind::Number && is_open(position, keyword)) {
      words_.push_back(1);
    } else {
      add_value(given, 0);
    }
  }

  /// Null if an argument may change without its key's changing.
  Reference finish() const {
    if (!is_sound_) return {};
    const auto* bytes = reinterpret_cast<const char*>(words_.data());
    return Reference::own(PyBytes_FromStringAndSize(bytes, std::ssize(words_) * Py_ssize_t{sizeof(uint64_t)}));
  }

 private:
  bool is_open(size_t position, PyObject* keyword) const {
    return PySet_Contains(open_, keyword != nullptr ? keyword : make_integer(int64_t(position)).get()) == 1;
  }

  void add_address(PyObject* object) {
    words_.push_back(reinterpret_cast<uintptr_t>(object));
    if (kept_ != nullptr && PyList_Append(kept_, object) != 0) throw PythonError{};
  }
  void add_type(PyObject* object) { add_address(reinterpret_cast<PyObject*>(Py_TYPE(object))); }

  void add_value(const Given& given, int depth) {
    PyObject* object = given.object;
    add_type(object);
    if (given.kind == Given::Kind::Number) {
      words_.insert(words_.end(), {static_cast<uint64_t>(given.number.dtype), given.number.bits});
    } else if (given.is_tensor() || depth > kDeepestValue) {
      is_sound_ = false;
    } else if (PyTuple_Check(object) || PyList_Check(object) || PyDict_CheckExact(object)) {
      const Reference source = PyDict_Check(object) ? Reference::own(PyDict_Items(object)) : Reference::share(object);
      const Reference items = Reference::own(PySequence_Tuple(source.get()));
      words_.push_back(PyTuple_Size(items.get()));
      for (PyObject* item : Items(items.get())) add_value(glance_at(item, 0), depth + 1);
    } else {
      add_address(object);
      words_.push_back(PyObject_Hash(object));
      if (PyErr_Occurred() != nullptr) is_sound_ = false;
      PyErr_Clear();
    }
  }

  PyObject* open_;
  PyObject* kept_;
  std::vector<uint64_t> words_;
  bool is_sound_ = true;
};

/// The arguments of a call: those by position, then those by keyword.
struct Request {
  std::vector<Given> given;
  std::vector<PyObject*> keywords;

  Request(PyObject* positional, PyObject* named) {
    given.reserve(PyTuple_Size(positional) + PyDict_Size(named) + kUsualExtras);
    for (PyObject* object : Items(positional)) given.push_back(glance_at(object, given.size()));
    PyObject* keyword = nullptr;
    PyObject* object = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(named, &at, &keyword, &object) != 0;) {
      keywords.push_back(keyword);
      given.push_back(glance_at(object, given.size()));
    }
  }

  Reference key(PyObject* open, PyObject* kept = nullptr) const {
    Key key(open, kept);
    const size_t positional = given.size() - keywords.size();
    for (size_t n = 0; n < given.size(); ++n) key.add(given[n], n, n < positional ? nullptr : keywords[n - positional]);
    return key.finish();
  }
};

/// An entry is a capsule with a Plan, the tuple that it was made from, and the objects whose addresses are in its key.
Reference find_entry(PyObject* callee, PyObject* plans, PyObject* open, PyObject* positional, PyObject* named,
                     const Request& request) {
  if (const Reference key = request.key(open)) {
    if (PyObject* entry = PyDict_GetItem(plans, key.get())) return Reference::share(entry);
  }
  const Reference fields = call(attribute(callee, "_plan").get(), positional, named);
  const Plan plan(fields.get());
  Reference entry = make_value("(NO[])", make_capsule(plan, kPlan).release(), fields.get());
  if (plan.open() == Py_None) return entry;
  if (const Reference key = request.key(plan.open(), PyTuple_GetItem(entry.get(), 2))) {
    if (PyDict_Size(plans) >= kMostPlans) PyDict_Clear(plans);
    if (PyDict_SetItem(plans, key.get(), entry.get()) != 0) throw PythonError{};
  }
  return entry;
}

/// dispatch(callee, plans, open, positional, named)
Reference dispatch(PyObject* const* arguments, Py_ssize_t count) {
  if (count != 5 || !PyTuple_Check(arguments[3]) || !PyDict_Check(arguments[4]))
    throw UsageError("dispatch takes a callee, its plans, its open numbers, a tuple and a dict");
  Request request(arguments[3], arguments[4]);
  const Reference entry = find_entry(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], request);
  return content_of<Plan>(PyTuple_GetItem(entry.get(), 0), kPlan).run(request.given, arguments[3], arguments[4]);
}

PyObject* dispatch_guarded(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return guarded([&] { return dispatch(arguments, count); });
}

/// launch(kernel, arguments, stream)
Reference launch_once(PyObject* arguments) {
  PyObject* kernel = nullptr;
  PyObject* objects = nullptr;
  PyObject* stream = nullptr;
  parse(arguments, "OOO", &kernel, &objects, &stream);
  launch(kernel_of(kernel), held_kernel_of(kernel).taking(read_arguments(objects)), stream_of(stream));
  return Reference::share(Py_None);
}

/// The same for a kernel on the interpreter, which is given copies of the tensors that lie on a device.
Reference simulate(PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* objects = nullptr;
  PyObject* stream = nullptr;
  parse(arguments, "OOO", &capsule, &objects, &stream);
  const Kernel& kernel = kernel_of(capsule);
  std::vector<Given> given = held_kernel_of(capsule).taking(read_arguments(objects));
  HostCopies copies(given, stream_of(stream));
  launch(kernel, given, nullptr);
  copies.write_back(kernel.parameters());
  return Reference::share(Py_None);
}

/// synchronize(kernel, stream)
Reference synchronize(PyObject* arguments) {
  PyObject* kernel = nullptr;
  PyObject* handle = nullptr;
  parse(arguments, "OO", &kernel, &handle);
  Device& device = kernel_of(kernel).device();
  Stream stream = stream_of(handle);
  {
    const Unlocked others_run;
    device.synchronize(stream);
  }
  return Reference::share(Py_None);
}

}  // namespace

void add_calls(PyObject* module) {
  static PyMethodDef functions[] = {{"dispatch", std::bit_cast<PyCFunction>(&dispatch_guarded), METH_FASTCALL, nullptr},
                                    function<launch_once>("launch"),
                                    function<simulate>("simulate"),
                                    function<synchronize>("synchronize"),
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
