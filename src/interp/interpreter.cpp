#include "tilec/interp/interpreter.h"

#include "src/interp/block.h"
#include "src/packed/lowering.h"
#include "src/runtime/host_steps.h"
#include "src/support/errors.h"

namespace tilec {
namespace interp {
namespace {

/// What the launches of one call share.
struct Session {
  const Module& module;
  const InterpreterOptions& options;
  std::deque<Storage> globals;
  std::deque<Program> programs;  ///< kept, since garbage in a workspace refers to the sites of earlier launches
  std::vector<Site> sites;
  InterpreterReport report;
};

bool starts_gang(const Program& program, int64_t number) {
  for (size_t axis = 0; axis < program.grid.size(); number /= program.grid[axis++]) {
    if (number % program.grid[axis] % program.gang_shape[axis] != 0) return false;
  }
  return true;
}

/// A gang runs whole if any of its blocks is chosen.
bool is_wanted(const Program& program, int64_t first, int64_t count, const InterpreterOptions& options) {
  for (int rank = 0; rank < program.gang.blocks; ++rank) {
    if (!options.run_block || options.run_block(program.block_number(first, rank), count)) return true;
  }
  return false;
}

void run_grid(Session& session, const PrimFunc& func, const Stmt& launch, const HostValues& values) {
  const InterpreterOptions& options = session.options;
  const int first_site = static_cast<int>(session.sites.size());
  Program& program = session.programs.emplace_back(
      translate(launch, {func, options.warp_size, values, session.globals, session.sites}));
  program.needs_proxy_fences = program.form == Form::Synced && options.check_proxy_fences;
  if (options.start_launch) options.start_launch(program.grid);
  Registers registers(program);
  Memory memory(program, session.sites, first_site, options.count_bank_conflicts);
  const int64_t count = program.grid[0] * program.grid[1] * program.grid[2];
  int64_t turn = 0;
  const auto take_next_gang = [&]() -> std::optional<int64_t> {
    while (turn < count) {
      const int64_t number = options.schedule == Schedule::Forward ? turn : count - 1 - turn;
      ++turn;
      if (starts_gang(program, number) && is_wanted(program, number, count, options)) return number;
    }
    return std::nullopt;
  };
  while (const std::optional<int64_t> number = take_next_gang()) {
    Synchroniser synchroniser(program.gang, options.warp_size, program.form != Form::Synced);
    Block block{program, options, registers, memory, synchroniser, session.report.steps, take_next_gang};
    run_block(block, *number);
  }
  memory.add_bank_conflicts(session.report.bank_conflicts);
  program.code.clear();
  program.storages.clear();
}

/// The statements of one function that stand outside its launches.
class Host final : public HostSteps {
 public:
  Host(Session& session, const PrimFunc& func, HostValues values)
      : HostSteps(std::move(values)), session_(session), func_(func) {}

 private:
  uint64_t allocate(const Buffer& /*buffer*/, size_t bytes) override {
    session_.globals.emplace_back(Scope::Global, bytes, 1);
    return session_.globals.size();
  }

  void assumption_broken(const Stmt& assume) override {
    throw error(assume.span(), "the arguments break an assumption");
  }

  void launch(const Stmt& stmt) override {
    const auto* invoke = stmt.as<Invoke>();
    if (invoke == nullptr) return run_grid(session_, func_, stmt, values_);
    const PrimFunc callee = session_.module->functions.get(invoke->callee);
    if (!callee || callee->params.size() != invoke->args.size() || invoke->callee == session_.module->entry ||
        !func_.same_as(entry_of(session_.module))) {
      throw error(stmt.span(), "'{}' is not a device function that can be called here", invoke->callee);
    }
    HostValues inner;
    for (size_t n = 0; n < invoke->args.size(); ++n) {
      const Scalar value = values_.evaluate(invoke->args[n]);
      inner.set(callee->params[n], value);
      if (const Buffer buffer = buffer_of(callee, callee->params[n])) inner.set(buffer->data, value);
    }
    Host(session_, callee, std::move(inner)).run(callee->body);
  }

  Session& session_;
  const PrimFunc& func_;
};

Writers writers_of(const Storage& storage, DType dtype, const std::vector<Site>& sites) {
  Writers writers;
  std::unordered_map<uint32_t, uint32_t> numbers{{0, 0}};
  for (int64_t byte = storage.origin; byte < storage.bytes; byte += bytes_of(dtype)) {
    const uint32_t site = storage.writer[storage.granule_of(byte)];
    const auto [entry, is_new] = numbers.try_emplace(site, writers.statements.size() + 1);
    if (is_new) writers.statements.push_back(sites[site - 1].statement);
    writers.by_offset.push_back(entry->second);
  }
  return writers;
}

}  // namespace
}  // namespace interp

InterpreterReport interpret(const Module& module, std::span<const Argument> arguments,
                            const InterpreterOptions& options) {
  const std::vector<Parameter> parameters = parameters_of(module);
  HostValues values = bind_arguments(parameters, arguments);
  interp::Session session{module, options};
  std::vector<const interp::Storage*> storages(parameters.size());
  for (size_t n = 0; n < parameters.size(); ++n) {
    const auto* tensor = std::get_if<Tensor>(&arguments[n]);
    if (tensor == nullptr) continue;
    if (!tensor->on_host()) throw error({}, "the interpreter needs '{}' in host memory", parameters[n].name);
    interp::Storage& storage = session.globals.emplace_back(*tensor);
    if (options.record_writers && parameters[n].written) {
      storage.writer.resize(storage.granule_count());
      storages[n] = &storage;
    }
    values.set(parameters[n].var, {DType::Handle, session.globals.size()});
    values.set(parameters[n].buffer->data, {DType::Handle, session.globals.size()});
  }

  const PrimFunc entry = without_packed_types(entry_of(module));
  interp::Host(session, entry, std::move(values)).run(entry->body);

  for (size_t n = 0; n < parameters.size() && options.record_writers; ++n) {
    session.report.writers.push_back(storages[n] != nullptr
                                         ? interp::writers_of(*storages[n], parameters[n].buffer->dtype, session.sites)
                                         : Writers());
  }
  return std::move(session.report);
}

}  // namespace tilec
