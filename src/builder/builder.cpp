// The signature, storage and scalar statements of the builder.

#include "src/builder/packed_buffers.h"
#include "src/builder/reducers.h"
#include "src/builder/state.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"

namespace tilec::T {
namespace {

constexpr size_t kMostAxes = 16;
constexpr int64_t kMostTensorElements = int64_t{1} << 48;

bool depends_on_time(const Expr& value) {
  return contains(value, [](const Object& node) { return node.as<Load>() != nullptr; });
}

void check_sizes(const std::string& name, Exprs& sizes, const Span& span) {
  for (Expr& size : sizes) {
    if (!is_int(size.dtype())) throw error(span, "a size of '{}' is {}, not an integer", name, to_script(size));
    if (const auto known = constant_of(size)) size = *known;
    if (constant_of(size).value_or(0) < 0) throw error(span, "'{}' has the negative size {}", name, to_script(size));
  }
}

BufferNode describe(std::string name, Exprs shape, DType dtype, Scope scope, Exprs strides, const Span& span) {
  if (shape.size() > kMostAxes) throw error(span, "'{}' has more than {} axes", name, kMostAxes);
  if (dtype == DType::Void || dtype == DType::Handle) throw error(span, "'{}' cannot hold {}", name, name_of(dtype));
  if (!strides.empty() && strides.size() != shape.size()) {
    throw error(span, "'{}' has {} axes but {} strides", name, shape.size(), strides.size());
  }
  check_sizes(name, shape, span);
  check_sizes(name, strides, span);
  const int64_t most = scope == Scope::Global ? kMostTensorElements : kMostTileElements;
  double elements = lane_count(dtype);
  for (const Expr& extent : shape) {
    elements *= static_cast<double>(constant_of(extent).value_or(1));
    if (scope == Scope::Global || constant_of(extent)) continue;
    throw error(span, "the size of '{}' must be known at compile time, but {} is a run-time value", name,
                to_script(extent))
        .help("give the tile a fixed size and loop over the data in tiles of that size");
  }
  if (elements > static_cast<double>(most) || (elements == 0 && scope != Scope::Global)) {
    throw error(span, "'{}' has shape {}, but must have 1 to {} elements", name, show_shape(shape), most);
  }
  const Var data(name, DType::Handle, span);
  return {std::move(name), data, dtype, std::move(shape), std::move(strides), scope};
}

void check_fits_storage(const BufferNode& window, const Buffer& owner, const Span& span) {
  Expr reach = window.strides.empty() ? product(window.shape) : make_int(DType::Int64, 1);
  for (size_t axis = 0; axis < window.strides.size(); ++axis)
    reach = reach + cast(DType::Int64, window.strides[axis]) * (window.shape[axis] - 1);
  const int64_t bits = window.byte_offset * 8 + constant_of(reach).value_or(0) * bits_of(window.dtype);
  if (window.byte_offset >= 0 && bits <= *constant_of(product(owner->shape)) * bits_of(owner->dtype)) return;
  throw error(span, "'{}' {} of {} reaches beyond '{}', which is {} of {}", window.name, show_shape(window.shape),
              name_of(window.dtype), owner->name, show_shape(owner->shape), name_of(owner->dtype));
}

Expr without_cast(const Expr& value) { return value.as<Cast>() != nullptr ? value.as<Cast>()->value : value; }

/// What `update` combines into `old`, or null if it is no such update.
Expr contribution(Combiner op, const Expr& update, const Expr& old) {
  const auto* step = without_cast(update).as<Binary>();
  if (step == nullptr) return {};
  const bool subtracts = op == Combiner::Sum && step->op == BinaryOp::Sub;
  if (!subtracts && step->op != combine(op, Var("a"), Var("b")).as<Binary>()->op) return {};
  Expr other = subtracts ? -step->b : step->b;
  if (structural_equal(without_cast(step->a), old)) return other;
  if (!subtracts && structural_equal(without_cast(step->b), old)) return step->a;
  const Expr earlier = contribution(op, step->a, old);
  return earlier ? combine(op, earlier, other) : Expr();
}

}  // namespace

Builder::Builder(int64_t warp_size) : state_(std::make_unique<State>()) { state_->warp_size = warp_size; }
Builder::~Builder() = default;

void Builder::set_span(Span span) { state_->span = std::move(span); }
const Span& Builder::span() const { return state_->span; }
int64_t Builder::warp_size() const { return state_->warp_size; }
bool Builder::in_kernel() const { return state_->launch.has_value(); }
bool Builder::has_ended(const Object& node) const { return state_->ended.contains(node.get()); }
int Builder::current_block() const { return state_->blocks.back().number; }
bool Builder::is_open(int block) const { return std::ranges::count(state_->blocks, block, &State::Block::number) > 0; }
const Stmts& Builder::pending() const { return state_->blocks.back().stmts; }
void Builder::emit(const Stmt& stmt) { state_->blocks.back().stmts.push_back(stmt); }
void Builder::set_attr(const std::string& name, Object value) { state_->func.attrs.set(name, std::move(value)); }

Buffer Builder::tensor(std::string name, Exprs shape, DType dtype, Exprs strides) {
  Buffer buffer(describe(std::move(name), std::move(shape), dtype, Scope::Global, std::move(strides), span()), span());
  for (const Expr& size : buffer->shape) {
    if (const Var var = downcast<Var>(size)) state_->known.facts.bind(var, {0, Interval::of(var.dtype()).hi});
  }
  state_->func.params.push_back(buffer->data);
  state_->func.buffer_map.emplace_back(buffer->data, buffer);
  state_->storages[buffer->data.get()] = buffer;
  return buffer;
}

Var Builder::scalar(std::string name, DType dtype) {
  return state_->func.params.emplace_back(std::move(name), dtype, span());
}

PrimFunc Builder::finish() {
  PrimFuncNode func = state_->func;
  func.body = seq(pending());
  if (state_->blocks.size() == 1) {
    check_reducers(func.body, [&](const Buffer& buffer) {
      const auto found = state_->reducers.find(buffer.get());
      return found != state_->reducers.end() && found->second.accumulating;
    });
  }
  func.body = settle_local_atomics(PrimFunc(func), state_->local_atomics)->body;
  for (const StorageOrder& order : state_->storage_orders) func.body = apply_storage_order(func.body, order);
  return with_packed_parameters(with_indices_in_range(substitute(PrimFunc(std::move(func), span()), state_->amended)));
}

Buffer Builder::alloc(std::string name, Exprs shape, DType dtype, Scope scope) {
  if (scope == Scope::Global && in_kernel()) {
    throw error(span(), "the global buffer '{}' must be allocated outside T.Kernel", name);
  }
  if (scope != Scope::Local && !state_->parallel_vars.empty()) {
    throw error(span(), "'{}' belongs to the whole block and cannot be allocated inside T.Parallel", name);
  }
  Buffer buffer(describe(std::move(name), std::move(shape), dtype, scope, {}, span()), span());
  state_->storages[buffer->data.get()] = buffer;
  state_->define(buffer);
  emit({Alloc{buffer}, span()});
  return buffer;
}

Buffer Builder::alloc_shared(std::string name, Exprs shape, DType dtype) {
  return alloc(std::move(name), std::move(shape), dtype, Scope::SharedDynamic);
}

Buffer Builder::alloc_fragment(std::string name, Exprs shape, DType dtype) {
  return alloc(std::move(name), std::move(shape), dtype, Scope::Fragment);
}

Buffer Builder::alloc_var(std::string name, DType dtype, const Expr& init) {
  Buffer variable = alloc(std::move(name), {}, dtype, Scope::Local);
  store(variable, {}, init ? init : Expr(0));
  return variable;
}

Buffer Builder::alloc_reducer(std::string name, Exprs shape, DType dtype, Combiner op) {
  Buffer reducer = alloc_fragment(std::move(name), std::move(shape), dtype);
  state_->reducers[reducer.get()] = {op};
  return reducer;
}

Combiner Builder::reducer_op(const Buffer& reducer) const {
  const auto found = state_->reducers.find(reducer.get());
  if (found == state_->reducers.end()) throw error(span(), "'{}' was not made by T.alloc_reducer", reducer->name);
  return found->second.op;
}

void Builder::finalize_reducer(const Buffer& reducer) {
  reducer_op(reducer);
  if (!std::exchange(state_->reducers[reducer.get()].accumulating, false)) return;
  Stmts so_far;
  for (const State::Block& block : state_->blocks) so_far.insert(so_far.end(), block.stmts.begin(), block.stmts.end());
  refuse_partial_reads(seq(so_far), reducer, span());
}

Buffer Builder::view(std::string name, const Buffer& source, Exprs shape, DType dtype) {
  const auto old_size = constant_of(product(source->shape));
  const auto new_size = constant_of(product(shape));
  if (old_size && new_size && *old_size * bits_of(source->dtype) != *new_size * bits_of(dtype)) {
    throw error(span(), "'{}' is {} of {} and cannot be seen as {} of {}: their sizes differ", source->name,
                show_shape(source->shape), name_of(source->dtype), show_shape(shape), name_of(dtype));
  }
  if (!source->strides.empty()) throw error(span(), "'{}' has strides of its own and cannot be reshaped", source->name);
  return alias(std::move(name), source->data, std::move(shape), dtype, {}, source->byte_offset);
}

Buffer Builder::alias(std::string name, const Var& data, Exprs shape, DType dtype, Exprs strides, int64_t offset) {
  const auto storage = state_->storages.find(data.get());
  if (storage == state_->storages.end()) throw error(span(), "'{}' is not the data of a buffer", data.name());
  BufferNode fields =
      describe(std::move(name), std::move(shape), dtype, storage->second->scope, std::move(strides), span());
  fields.data = data;
  fields.byte_offset = offset;
  if (fields.scope != Scope::Global) check_fits_storage(fields, storage->second, span());
  Buffer buffer(std::move(fields), span());
  state_->define(buffer);
  emit({View{buffer}, span()});
  return buffer;
}

Buffer Builder::tensor_at(std::string name, const Expr& address, Exprs shape, DType dtype, Exprs strides) {
  state_->open_launch("a tensor at a computed address");
  if (!is_int(address.dtype()) || bits_of(address.dtype()) != 64)
    throw error(span(), "the address of '{}' must be a 64-bit integer, not {}", name, name_of(address.dtype()));
  Buffer buffer(describe(std::move(name), std::move(shape), dtype, Scope::Global, std::move(strides), span()), span());
  state_->storages[buffer->data.get()] = buffer;
  state_->define(buffer);
  emit({Let{call("pointer_at", {address}, DType::Handle, span()), buffer->data}, span()});
  emit({View{buffer}, span()});
  return buffer;
}

Buffer Builder::flat_view(const Var& data, DType dtype) {
  const auto storage = state_->storages.find(data.get());
  if (storage == state_->storages.end()) throw error(span(), "'{}' is not the data of a buffer", data.name());
  const Buffer& owner = storage->second;
  if (owner->shape.size() == 1 && owner->strides.empty() && owner->dtype == dtype) return owner;
  const Expr size = product(owner->shape);
  const int64_t from = bits_of(owner->dtype);
  const int64_t to = bits_of(dtype);
  return view(owner->name + "_flat", owner,
              {from % to == 0   ? size * (from / to)
               : to % from == 0 ? floordiv(size, to / from)
                                : floordiv(size * from, to)},
              dtype);
}

void Builder::State::amend(const Buffer& buffer, FunctionRef<void(BufferNode&)> change) {
  Object& latest = amended.try_emplace(buffer.get(), buffer).first->second;
  BufferNode fields = *latest.as<BufferNode>();
  change(fields);
  latest = Buffer(std::move(fields), buffer.span());
}

void Builder::set_layout(const Buffer& fragment, FragmentLayout layout) {
  if (fragment->scope != Scope::Fragment) throw error(span(), "'{}' is not a fragment", fragment->name);
  check_layout_shape(layout, fragment->shape, fmt::format("'{}'", fragment->name), span());
  const int64_t threads = layout.first_thread() + layout.thread_count();
  if (in_kernel() && threads > state_->launch->threads) {
    throw error(span(), "the layout of '{}' needs {} threads, but the block has {}", fragment->name, threads,
                state_->launch->threads);
  }
  state_->amend(fragment, [&](BufferNode& fields) { fields.layout = layout; });
}

void Builder::set_layout(const Buffer& shared, const SharedLayout& layout) {
  if (!is_shared(shared->scope)) throw error(span(), "'{}' is not a shared buffer", shared->name);
  const int64_t pattern_bytes = layout.period * layout.phases * layout.panel * bytes_of(shared->dtype);
  state_->amend(shared, [&](BufferNode& fields) {
    fields.shared_layout = layout;
    fields.alignment = std::max(fields.alignment, pattern_bytes);
  });
}

void Builder::set_padding(const Buffer& buffer, const Expr& value) {
  if (!scalar_of(value)) throw error(span(), "the safe value of '{}' must be a constant", buffer->name);
  state_->amend(buffer, [&](BufferNode& fields) { fields.padding = cast(lane_type(buffer->dtype), value); });
}

Expr Builder::load(const Buffer& buffer, const Exprs& indices) const {
  const Exprs place = slice(buffer, {indices.begin(), indices.end()}).region->mins;
  for (size_t axis = 0; axis < place.size() && buffer->scope == Scope::Local; ++axis) {
    for (const Var& var : state_->parallel_vars) {
      if (!mentions(place[axis], var)) continue;
      throw error(span(), "the local buffer '{}' is indexed by '{}', a variable of T.Parallel", buffer->name,
                  var.name())
          .help("each thread has its own copy of a local buffer; use T.alloc_fragment, or a serial loop");
    }
  }
  return {Load{buffer, place}, span()};
}

void Builder::store(const Buffer& buffer, const Exprs& indices, const Expr& value) {
  const Expr old = load(buffer, indices);
  const auto reducer = state_->reducers.find(buffer.get());
  if (reducer != state_->reducers.end() && reducer->second.accumulating && mentions(value, buffer)) {
    const Expr update = contribution(reducer->second.op, value, old);
    if (!update || mentions(update, buffer)) {
      throw error(span(), "this does not update the reducer '{}' by its own operation", buffer->name)
          .help("write r[i] += v or r[i] = T.max(r[i], v), and read it after T.finalize_reducer");
    }
    atomic(reducer->second.op, buffer, indices, update);
    return;
  }
  emit({Store{buffer, cast(buffer->dtype, value, span()), old.as<Load>()->indices}, span()});
}

Expr Builder::let(std::string name, const Expr& value) {
  if (scalar_of(value) || value.dtype() == DType::Handle) return value;
  const bool is_fixed = !depends_on_time(value);
  // Sizes that the host computes stay expressions, so that shapes can use them.
  if (is_fixed && state_->blocks.size() == 1) return value;
  const Var var(std::move(name), value.dtype(), span());
  if (is_fixed && is_int(value.dtype())) state_->known.lets[var.get()] = value;
  state_->known.facts.bind(var, state_->known.facts.range(value));
  state_->define(var);
  emit({Let{value, var}, span()});
  return var;
}

Expr Builder::apply(std::string_view op, Exprs args, DType dtype) {
  Expr result = call(op, std::move(args), dtype, span());
  if (result.dtype() == DType::Void) {
    emit({Evaluate{result}, span()});
    return {};
  }
  if (find_op(op)->effect <= Effect::Convergent) return result;
  const Var var("result", result.dtype(), span());
  state_->define(var);
  emit({Let{result, var}, span()});
  return var;
}

Expr Builder::atomic(Combiner op, const Buffer& buffer, const Exprs& indices, const Expr& value, MemoryOrder order,
                     const std::string& result_name) {
  if (buffer->scope == Scope::Fragment && (state_->parallel_vars.empty() || reducer_op(buffer) != op)) {
    throw error(span(), "'{}' can be updated like this only as a reducer inside T.Parallel", buffer->name);
  }
  const Var result = result_name.empty() ? Var() : Var(result_name, buffer->dtype, span());
  if (result) state_->define(result);
  const Exprs place = load(buffer, indices).as<Load>()->indices;
  emit({Atomic{op, buffer, cast(buffer->dtype, value, span()), place, order, result}, span()});
  return result;
}

Expr Builder::warp_reduce(Combiner op, const Expr& value) {
  Expr total = let("lane_value", value);
  const int64_t lanes = std::min<int64_t>(warp_size(), 32);  // a wider warp holds several such groups
  for (int64_t distance = lanes / 2; distance > 0; distance /= 2) {
    total = let("warp_value", combine(op, total, apply("shfl_xor", {total, distance, lanes})));
  }
  return total;
}

void Builder::check(const Expr& condition, std::string message) {
  emit({Assert{cast(DType::Bool, condition, span()), std::move(message)}, span()});
}

void Builder::assume(const Expr& condition) {
  if (constant_of(condition).value_or(0) == 0) emit({Assume{cast(DType::Bool, condition, span())}, span()});
  state_->known.facts.assume(condition);
}

void Builder::jump(JumpKind kind) {
  if (kind != JumpKind::Return && state_->loops == 0) {
    throw error(span(), "'{}' needs a serial loop around it; T.Parallel has no order to leave",
                kind == JumpKind::Break ? "break" : "continue");
  }
  emit({Jump{kind}, span()});
}

}  // namespace tilec::T
