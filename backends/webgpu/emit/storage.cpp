#include "backends/webgpu/emit/storage.h"

#include "backends/webgpu/ops.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec::webgpu {
namespace {

constexpr int64_t kVectorBytes = 16;

int64_t round_up(int64_t bytes) { return (bytes + kVectorBytes - 1) / kVectorBytes * kVectorBytes; }

/// What a function does with one or more buffers.
struct Usage {
  std::vector<Buffer> buffers;
  int64_t widest = 0;
  int64_t narrowest_write = kVectorBytes;
  bool is_moved = false;
  bool has_atomics = false;
  bool has_signed_atomics = false;

  void add(const Usage& other) {
    buffers.insert(buffers.end(), other.buffers.begin(), other.buffers.end());
    widest = std::max(widest, other.widest);
    narrowest_write = std::min(narrowest_write, other.narrowest_write);
    is_moved = is_moved || other.is_moved;
    has_atomics = has_atomics || other.has_atomics;
    has_signed_atomics = has_signed_atomics || other.has_signed_atomics;
  }
};

/// One for each buffer, in the order of their first uses.
std::vector<Usage> find_usages(const PrimFunc& func) {
  std::vector<Usage> usages;
  std::unordered_map<const Node*, size_t> places;
  const auto note = [&](const Buffer& buffer, int64_t bytes, bool writes) -> Usage& {
    const auto [place, is_new] = places.try_emplace(buffer.get(), usages.size());
    Usage& usage = is_new ? usages.emplace_back(Usage{{buffer}}) : usages[place->second];
    usage.widest = std::max(usage.widest, bytes);
    if (writes) usage.narrowest_write = std::min(usage.narrowest_write, bytes);
    return usage;
  };
  for (const auto& [param, buffer] : func->buffer_map) note(buffer, 0, false);
  for (const Access& access : accesses_of(func->body)) {
    if (access.op != nullptr) continue;
    Usage& usage = note(access.buffer, bytes_of(access.buffer->dtype), access.writes);
    usage.has_atomics = usage.has_atomics || access.is_atomic;
    usage.has_signed_atomics = usage.has_signed_atomics || (access.is_atomic && access.buffer->dtype == DType::Int32);
  }
  for_each<Call>(func->body, [&](const Call& applied, const Object&) {
    const int64_t bytes = bytes_moved(applied);
    for (size_t arg = 0; bytes > 0 && arg < 2; ++arg)
      note(applied.args[arg].as<Address>()->buffer, bytes, arg == 0).is_moved = true;
  });
  return usages;
}

std::pair<int64_t, int64_t> extent_of(const Buffer& buffer) {
  if (buffer->scope == Scope::Global) return {0, 0};
  const int64_t first = is_shared(buffer->scope) ? buffer->byte_offset / kVectorBytes * kVectorBytes : 0;
  return {first, buffer->byte_offset + bytes_of(buffer)};
}

Storage storage_for(const Usage& usage, bool has_f16) {
  Storage storage{.buffer = usage.buffers.front(), .first_byte = extent_of(usage.buffers.front()).first};
  DType common = storage.buffer->dtype;
  for (const Buffer& buffer : usage.buffers) {
    storage.end_byte = std::max(storage.end_byte, extent_of(buffer).second);
    if (buffer->dtype != common) common = DType::Void;
  }
  if (bytes_of(common) == 4) storage.entry = common;
  const auto become = [&](Storage::Kind kind, DType entry) {
    std::tie(storage.kind, storage.entry) = std::pair(kind, entry);
  };
  if (storage.buffer->scope == Scope::Local) {
    if (common != DType::Void && (bytes_of(common) >= 4 || !usage.is_moved)) become(Storage::Kind::Values, common);
  } else if (usage.narrowest_write < 4 && !usage.has_atomics && common == DType::Float16 && has_f16) {
    become(Storage::Kind::Halves, common);
  } else if (usage.narrowest_write < 4 || usage.has_atomics) {
    become(Storage::Kind::Atomics, usage.has_signed_atomics ? DType::Int32 : DType::UInt32);
  } else {
    storage.lanes = std::max<int64_t>(std::min(usage.widest, usage.narrowest_write) / 4, 1);
  }
  return storage;
}

}  // namespace

int64_t bytes_moved(const Call& applied) {
  if (applied.op->name != "vector_move" && applied.op->name != "ptx_cp_async") return 0;
  const int64_t count = constant_of(applied.args[2]).value_or(0);
  const int64_t bytes =
      count * (applied.op->name == "vector_move" ? bytes_of(applied.args[0].as<Address>()->buffer->dtype) : 1);
  return bytes > 0 && kVectorBytes % bytes == 0 ? bytes : 0;
}

Storages::Storages(const PrimFunc& func, bool has_f16) {
  std::vector<Usage> usages = find_usages(func);
  std::ranges::stable_sort(usages, {}, [](const Usage& usage) { return extent_of(usage.buffers[0]).first; });

  std::vector<Usage> merged;
  std::unordered_map<const Node*, std::pair<size_t, int64_t>> latest;  // of each storage of the IR, with its end
  for (const Usage& usage : usages) {
    const Buffer& buffer = usage.buffers[0];
    const auto [first, end] = extent_of(buffer);
    const auto [run, is_new] = latest.try_emplace(buffer->data.get());
    if (is_new || (is_shared(buffer->scope) && first >= run->second.second)) {
      run->second.first = merged.size();
      merged.emplace_back();
    }
    merged[run->second.first].add(usage);
    run->second.second = std::max(run->second.second, end);
  }

  for (const Usage& usage : merged) {
    const Storage& storage = storages_.emplace_back(storage_for(usage, has_f16));
    for (const Buffer& buffer : usage.buffers) by_buffer_[buffer.get()] = &storage;
    if (storage.buffer->scope == Scope::Local) by_buffer_[storage.buffer->data.get()] = &storage;
    if (is_shared(storage.buffer->scope)) workgroup_bytes_ += round_up(storage.entries() * storage.entry_bytes());
  }
  if (contains(func->body, [](const Object& node) { return as_call(node, kUniformOp) != nullptr; }))
    workgroup_bytes_ += kVectorBytes;
}

const Storage* Storages::find_local(const Buffer& allocated) const {
  const auto found = by_buffer_.find(allocated->data.get());
  return found != by_buffer_.end() ? found->second : nullptr;
}

}  // namespace tilec::webgpu
