// The tuner's records and its tolerance, for tilec.autotuner.

#include "src/debug/precision.h"
#include "src/driver/cache_folder.h"
#include "src/driver/tuning_records.h"
#include "tilec/driver/compile.h"
#include "tilec/runtime/compare.h"
#include "tools/python/native/helpers.h"

namespace tilec::python {
namespace {

/// The candidates of one sweep. Their records are in a file or, if there is none, in one entry of the cache.
struct Sweep {
  std::string file;
  std::vector<TuningRecord> records;

  explicit Sweep(PyObject* problem) {
    PyObject* path = nullptr;
    const char* target = nullptr;
    int device = 0;
    const char* inputs = nullptr;
    PyObject* options = nullptr;
    PyObject* candidates = nullptr;
    parse(problem, "UsisOO", &path, &target, &device, &inputs, &options, &candidates);
    file = text_of(path);
    TuningRecord shared{.target = target, .device = device_model(resolve_target(target), device), .inputs = inputs};
    for (PyObject* option : Items(options)) shared.options.push_back(text_of(option));
    for (PyObject* candidate : Items(candidates)) {
      PyObject* program = nullptr;
      PyObject* values = nullptr;
      parse(candidate, "OO", &program, &values);
      TuningRecord& record = records.emplace_back(shared);
      if (program != Py_None) record.set_program(module_of(program));
      for (PyObject* pair : Items(values))
        record.trial.values.emplace_back(text_of(PyTuple_GetItem(pair, 0)), text_of(PyTuple_GetItem(pair, 1)));
    }
  }

  std::string text() const {
    std::string lines;
    for (const TuningRecord& record : records) lines += line_of(record);
    return lines;
  }

  std::vector<TuningRecord> earlier() const {
    if (!file.empty()) {
      create_records(file);
      return read_records(file);
    }
    const auto cache = CacheFolder::from_environment();
    const auto entry = cache ? cache->find(text()) : std::nullopt;
    return entry ? parse_records("the cache", entry->at(0)) : std::vector<TuningRecord>();
  }
};

/// For each candidate, its latest outcome and time, or None.
Reference recorded_trials(PyObject* arguments) {
  const Sweep sweep(PyTuple_GetItem(arguments, 0));
  const std::vector<TuningRecord> earlier = sweep.earlier();
  return make_tuple_of(sweep.records, [&](const TuningRecord& record) {
    const auto found =
        std::find_if(earlier.rbegin(), earlier.rend(), [&](const TuningRecord& old) { return old.repeats(record); });
    if (found == earlier.rend()) return Reference::share(Py_None);
    return make_value("Od", make_text(name_of(found->trial.outcome)).get(), found->trial.milliseconds);
  });
}

Reference record_trials(PyObject* arguments) {
  PyObject* problem = nullptr;
  PyObject* trials = nullptr;
  parse(arguments, "OO", &problem, &trials);
  Sweep sweep(problem);
  const std::string key = sweep.text();
  size_t n = 0;
  for (PyObject* fields : Items(trials)) {
    Trial& trial = sweep.records.at(n++).trial;
    const char* outcome = nullptr;
    PyObject* report = nullptr;
    parse(fields, "sdU", &outcome, &trial.milliseconds, &report);
    trial.outcome = outcome_named(outcome);
    trial.report = text_of(report);
  }
  if (!sweep.file.empty()) {
    for (const TuningRecord& record : sweep.records) append_record(sweep.file, record);
  } else if (const auto cache = CacheFolder::from_environment()) {
    cache->store(key, {sweep.text()});
  }
  return Reference::share(Py_None);
}

/// relative_tolerance(program, the dtype of a result, is_on_gpu); 0 for a dtype whose values must be equal.
Reference tolerance_of(PyObject* arguments) {
  PyObject* program = nullptr;
  const char* name = nullptr;
  int is_on_gpu = 0;
  parse(arguments, "Osp", &program, &name, &is_on_gpu);
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype || !is_float(*dtype)) return make_value("d", 0.0);
  return make_value("d", relative_tolerance(std::min(narrowest_float(module_of(program), is_on_gpu != 0), *dtype)));
}

}  // namespace

void add_tuning(PyObject* module) {
  static PyMethodDef functions[] = {function<recorded_trials>("recorded_trials"),
                                    function<record_trials>("record_trials"),
                                    function<tolerance_of>("relative_tolerance"),
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
