#include "tools/python/native/arguments.h"

#include <bit>
#include <unordered_map>

#include "src/support/errors.h"
#include "tilec/c_api.h"

namespace tilec::python {
namespace {

constexpr const char* kExchange = "dlpack_exchange_api";
constexpr const char* kDescribed = "tilec.Described";
constexpr size_t kMostRememberedTypes = 256;

/// The start of DLPack 1's DLPackExchangeAPI, which its 0.6 header lacks.
struct Exchange {
  uint32_t major;
  uint32_t minor;
  const void* previous;
  const void* owning_functions[3];
  int (*view)(void* object, DLTensor* tensor);
};

/// What `tilec._tensors.reader_for` says of a type.
struct Reader {
  Reference type;
  Reference function;  ///< null for a type that a kernel cannot take
  decltype(Exchange::view) view = nullptr;
};

/// Valid until Python next runs.
const Reader& reader_for(PyTypeObject* type) {
  static auto& known = *new std::unordered_map<PyTypeObject*, Reader>;  // which outlives the interpreter
  if (const auto found = known.find(type); found != known.end()) return found->second;
  Reader reader{Reference::share(reinterpret_cast<PyObject*>(type))};
  const Reference answer = call(imported("tilec._tensors", "reader_for").get(), reader.type.get());
  if (answer.get() != Py_None) {
    reader.function = Reference::share(PyTuple_GetItem(answer.get(), 1));
    if (PyObject* capsule = PyTuple_GetItem(answer.get(), 0); PyCapsule_IsValid(capsule, kExchange) != 0) {
      const auto& exchange = content_of<Exchange>(capsule, kExchange);
      if (exchange.major == 1) reader.view = exchange.view;
    }
  }
  if (known.size() >= kMostRememberedTypes) std::exchange(known, {});
  return known.try_emplace(type, std::move(reader)).first->second;
}

/// An integer of more than 64 bits stays of the kind Other.
void read_integer(PyObject* object, Given& given) {
  int overflow = 0;
  given.number = {DType::Int64, static_cast<uint64_t>(PyLong_AsLongLongAndOverflow(object, &overflow))};
  if (overflow != 0) given.number = {DType::UInt64, PyLong_AsUnsignedLongLong(object)};
  if (overflow != 0 && PyErr_Occurred() != nullptr) return PyErr_Clear();
  given.kind = Given::Kind::Number;
}

bool read_builtin(PyObject* object, Given& given) {
  if (PyLong_CheckExact(object) || PyBool_Check(object)) {
    read_integer(object, given);
  } else if (PyFloat_CheckExact(object)) {
    given.kind = Given::Kind::Number;
    given.number = Scalar::from_double(DType::Float64, PyFloat_AsDouble(object));
  } else if (object == Py_None) {
    given.kind = Given::Kind::None;
  } else {
    return false;
  }
  return true;
}

/// False for a tensor that is out of the ordinary, of which the slower reader can say more.
bool read_from_pytorch(decltype(Exchange::view) view, bool is_new, Given& given) {
  static PyObject* const is_neg = attribute(imported("torch", "Tensor").get(), "is_neg").release();
  static PyObject* const requires_grad = PyUnicode_InternFromString("requires_grad");
  if (view(given.object, &given.tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  if (given.tensor.device.device_type == kDLMetal) return false;  // whose `data` is no address
  given.kind = Given::Kind::Tensor;
  if (is_new) return true;
  if (Reference::own(PyObject_GetAttr(given.object, requires_grad)).get() == Py_True)
    given.flags = Given::kRequiresGrad;
  return call(is_neg, given.object).get() == Py_False;
}

void read_capsule(PyObject* capsule, Given& given) {
  given.kind = Given::Kind::Tensor;
  if (PyCapsule_IsValid(capsule, "dltensor") != 0) {
    given.tensor = content_of<DLTensor>(capsule, "dltensor");
    return;
  }
  const void* managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
  if (managed == nullptr) throw PythonError{};
  TilecArgument argument;
  if (tilec_borrow_versioned(managed, &argument) != TILEC_OK) {
    PyErr_SetString(imported("tilec._errors", "Diagnostic").get(), tilec_last_error());
    throw PythonError{};
  }
  given.tensor = argument.as.tensor;
  given.flags = argument.kind == TILEC_READ_ONLY_TENSOR ? Given::kReadOnly : 0;
}

Extents extents_of(PyObject* tuple) {
  Extents extents;
  for (PyObject* extent : Items(tuple)) extents.push_back(PyLong_AsLongLong(extent));
  if (PyErr_Occurred() != nullptr) throw PythonError{};
  return extents;
}

void read_description(PyObject* description, size_t position, Given& given) {
  unsigned long long address = 0;
  const char* name = nullptr;
  PyObject* shape = nullptr;
  PyObject* strides = nullptr;
  int kind = 0;
  int number = 0;
  parse(description, "KsOO(ii)b", &address, &name, &shape, &strides, &kind, &number, &given.flags);
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) throw error({}, "argument {} holds {}, which a kernel cannot take", position + 1, name);
  const Tensor tensor(*dtype, extents_of(shape), extents_of(strides), nullptr,
                      {static_cast<DLDeviceType>(kind), number});
  given.lender = make_capsule(tensor, kDescribed);
  given.kind = Given::Kind::Tensor;
  given.tensor = content_of<Tensor>(given.lender.get(), kDescribed).dlpack();
  given.tensor.data = std::bit_cast<void*>(address);
}

void read_in_python(const Reference& reader, size_t position, Given& given) {
  const Reference answer = given.lender = call(Reference(reader).get(), given.object);
  if (PyTuple_Check(answer.get())) {
    read_description(answer.get(), position, given);
  } else if (!read_builtin(answer.get(), given)) {
    read_capsule(answer.get(), given);
  }
}

}  // namespace

Argument Given::value() const {
  if (is_tensor()) return Tensor::borrow(tensor);
  return kind == Kind::Number ? Argument(number) : Argument();
}

Given glance_at(PyObject* object, size_t position, bool is_new) {
  Given given{object};
  if (read_builtin(object, given)) return given;
  const auto view = reader_for(Py_TYPE(object)).view;
  if (view != nullptr && read_from_pytorch(view, is_new, given)) return given;
  if (const Reference& reader = reader_for(Py_TYPE(object)).function) read_in_python(reader, position, given);
  return given;
}

Given read_argument(PyObject* object, size_t position) {
  Given given = glance_at(object, position);
  try {
    if (given.is_tensor()) from_dlpack(given.tensor.dtype);
  } catch (const Diagnostic&) {
    read_in_python(reader_for(Py_TYPE(object)).function, position, given);  // which may know the dtype's name
  }
  return given;
}

std::vector<Given> read_arguments(PyObject* tuple) {
  std::vector<Given> all;
  for (PyObject* object : Items(tuple)) {
    all.push_back(read_argument(object, all.size()));
    if (all.back().kind != Given::Kind::Other) continue;
    if (PyLong_Check(object)) throw error({}, "argument {} does not fit in 64 bits", all.size());
    const Reference name = attribute(reinterpret_cast<PyObject*>(Py_TYPE(object)), "__name__");
    PyErr_Format(PyExc_TypeError, "a kernel takes tensors, numbers and None, not a %U", name.get());
    throw PythonError{};
  }
  return all;
}

Arguments values_of(std::span<const Given> given) {
  Arguments values;
  values.reserve(given.size());
  for (const Given& each : given) values.push_back(each.value());
  return values;
}

std::vector<Given> HeldKernel::taking(std::vector<Given> given) const {
  for (const size_t n : packed) {
    if (n >= given.size() || !given[n].is_tensor()) continue;
    if (DLDataType& dtype = given[n].tensor.dtype; dtype.code == kDLInt && dtype.bits == 8) dtype.code = kDLUInt;
  }
  return given;
}

Stream stream_of(PyObject* handle) {
  Stream stream = PyLong_AsVoidPtr(handle);
  if (stream == nullptr && PyErr_Occurred() != nullptr) throw PythonError{};
  return stream;
}

void launch(const Kernel& kernel, std::span<const Given> given, Stream stream) {
  const std::vector<Parameter>& parameters = kernel.parameters();
  for (size_t n = 0; n < std::min(given.size(), parameters.size()); ++n) {
    if ((given[n].flags & Given::kReadOnly) != 0 && parameters[n].written)
      throw error(parameters[n].buffer.span(), "the kernel writes '{}', whose argument is read-only",
                  parameters[n].name);
  }
  const Arguments values = values_of(given);
  const Unlocked others_run;
  kernel.launch(values, stream);
}

}  // namespace tilec::python
