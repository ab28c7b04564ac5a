#include "backends/webgpu/emit/memory.h"

#include "backends/webgpu/emit/emitter.h"
#include "backends/webgpu/emit/expressions.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::webgpu {
namespace {

using Kind = Storage::Kind;

constexpr const char* kAtomicVerbs[] = {"Add", "Max", "Min", "And", "Or", "Xor"};

bool is_scalar(const Storage& storage) { return storage.buffer->scope == Scope::Local && storage.entries() == 1; }

uint32_t mask_of(int64_t bytes) { return UINT32_MAX >> (32 - bytes * 8); }

std::string piece_of(const Word& word, const std::string& shift, int64_t bytes) {
  const std::string bits = operand(word.as(DType::UInt32));
  return fmt::format("{} & {:#x}u", shift == "0u" ? bits : fmt::format("({} >> {})", bits, operand(shift)),
                     mask_of(bytes));
}

}  // namespace

std::string Memory::declare(const Storage& storage) {
  std::string type = storage.kind == Kind::Halves ? "f16" : type_of(storage.entry);
  if (storage.kind == Kind::Halves) code_.directive(std::string(kEnableF16));
  if (storage.kind == Kind::Atomics) type = fmt::format("atomic<{}>", type);
  if (storage.lanes > 1) type = fmt::format("vec{}<{}>", storage.lanes, type);
  if (storage.buffer->scope == Scope::Global) {
    type = fmt::format("array<{}>", type);
  } else if (!is_scalar(storage)) {
    type = fmt::format("array<{}, {}>", type, storage.entries());
  }
  return (names_[&storage] = code_.declare(storage.buffer, storage.buffer->name)) + ": " + type;
}

Memory::Place Memory::place_of(const Buffer& buffer, const Exprs& indices, int64_t bytes) {
  if (indices.size() != 1) throw error(buffer.span(), "'{}' must be flattened before it can be emitted", buffer->name);
  type_of(buffer->dtype);
  const Storage& storage = storages_.of(buffer);
  const int64_t element = bytes_of(buffer->dtype);
  if (bytes < element) throw error({}, "on WebGPU a copy must take whole elements of '{}'", buffer->name);
  if (buffer->byte_offset % element != 0)
    throw error({}, "on WebGPU '{}' must start on a multiple of {} bytes", buffer->name, element);
  const Expr offset = expressions_.low_word(indices[0]) + (buffer->byte_offset - storage.first_byte) / element;
  return {storage, floordiv(offset, bytes / element), bytes};
}

std::string Memory::entry(const Storage& storage, const Expr& index) {
  if (is_scalar(storage)) return names_.at(&storage);
  const Expr simple = expressions_.simplified(index);
  const int64_t known = constant_of(simple).value_or(0);
  const bool is_outside = known < 0 || (storage.buffer->scope != Scope::Global && known >= storage.entries());
  const std::string text = expressions_.print(simple);
  return fmt::format("{}[{}]", names_.at(&storage), is_outside ? "tl_late(" + text + ")" : text);
}

std::string Memory::shift_within_word(const Place& place) {
  const Expr bit = floormod(place.index, 4 / place.bytes) * (place.bytes * 8);
  return expressions_.print(cast(DType::UInt32, expressions_.simplified(bit)));
}

Words Memory::read_vectors(const Place& place) {
  const auto& [storage, index, bytes] = place;
  const int64_t vector_bytes = storage.entry_bytes();
  Words words;
  for (int64_t n = 0; n < bytes / vector_bytes; ++n) {
    const std::string vector = code_.named(entry(storage, index * (bytes / vector_bytes) + n));
    for (int64_t lane = 0; lane < storage.lanes; ++lane) words.push_back({vector + '.' + "xyzw"[lane], storage.entry});
  }
  if (bytes >= vector_bytes) return words;
  const std::string vector = entry(storage, floordiv(index, vector_bytes / bytes));
  const Expr piece = floormod(index, vector_bytes / bytes);
  for (int64_t n = 0; n * 4 < bytes; ++n) {
    const Expr lane = expressions_.simplified(floordiv(piece * bytes, 4) + n);
    words.push_back({fmt::format("{}[{}]", vector, expressions_.print(lane)), storage.entry});
  }
  return words;
}

Words Memory::read(const Place& place) {
  const auto& [storage, index, bytes] = place;
  const int64_t count = bytes / storage.entry_bytes();
  const auto nth = [&](int64_t n) { return entry(place.storage, place.index * count + n); };
  Words words;
  if (storage.kind == Kind::Halves) {
    for (int64_t n = 0; n < count; n += 2) {
      const std::string low = nth(n);
      words.push_back({fmt::format("tl_bits_of_halves({}, {})", low, count > 1 ? nth(n + 1) : "0.0h")});
    }
  } else if (storage.kind == Kind::Values) {
    for (int64_t n = 0; n < count; ++n)
      std::ranges::copy(to_words(storage.entry, nth(n), code_), std::back_inserter(words));
  } else if (bytes < 4) {
    const Word whole = read({storage, floordiv(index, 4 / bytes), 4})[0];
    words.push_back({piece_of(whole, shift_within_word(place), bytes)});
  } else if (storage.lanes > 1) {
    words = read_vectors(place);
  } else {
    for (int64_t n = 0; n < count; ++n)
      words.push_back({storage.kind == Kind::Atomics ? "atomicLoad(&" + nth(n) + ")" : nth(n), storage.entry});
  }
  return words;
}

/// Other threads may write the rest of the word meanwhile.
void Memory::write_within_word(const Place& place, const Word& bits) {
  const Storage& storage = place.storage;
  const std::string shift = code_.named(shift_within_word(place));
  const Word kept{fmt::format("~({:#x}u << {})", mask_of(place.bytes), shift)};
  const Word placed{fmt::format("{} << {}", operand(bits.as(DType::UInt32)), shift)};
  const std::string word = entry(storage, floordiv(place.index, 4 / place.bytes));
  if (storage.kind == Kind::Words)
    return code_.line(fmt::format("{0} = ({0} & {1}) | ({2});", word, kept.text, placed.text));
  const std::string value = code_.named(placed.as(storage.entry));  // which may read the element
  const std::string pointer = code_.named("(&" + word + ")");
  code_.line(fmt::format("atomicAnd({}, {});", pointer, kept.as(storage.entry)));
  code_.line(fmt::format("atomicOr({}, {});", pointer, value));
}

void Memory::write(const Place& place, const Words& words) {
  const auto& [storage, index, bytes] = place;
  if (bytes < 4 && (storage.kind == Kind::Words || storage.kind == Kind::Atomics))
    return write_within_word(place, words[0]);
  const int64_t count = bytes / storage.entry_bytes();
  for (int64_t n = 0; n < count; ++n) {
    const std::string to = entry(storage, index * count + n);
    const auto first = words.begin() + n * storage.entry_bytes() / 4;
    std::string value = storage.kind == Kind::Halves
                            ? fmt::format("tl_half({}, {}u)", first->as(DType::UInt32), n % 2 * 16)
                        : storage.kind == Kind::Values ? from_words(storage.entry, {first, words.end()})
                                                       : first->as(storage.entry);
    for (int64_t lane = 1; lane < storage.lanes; ++lane) value += ", " + first[lane].as(storage.entry);
    if (storage.lanes > 1) value = fmt::format("vec{}<{}>({})", storage.lanes, type_of(storage.entry), value);
    code_.line(storage.kind == Kind::Atomics ? fmt::format("atomicStore(&{}, {});", to, value)
                                             : fmt::format("{} = {};", to, value));
  }
}

std::string Memory::load(const Buffer& buffer, const Exprs& indices) {
  const Place place = place_of(buffer, indices, bytes_of(buffer->dtype));
  return place.storage.kind == Kind::Values ? entry(place.storage, place.index)
                                            : from_words(buffer->dtype, read(place));
}

void Memory::store(const Buffer& buffer, const Exprs& indices, const std::string& value) {
  const Place place = place_of(buffer, indices, bytes_of(buffer->dtype));
  if (place.storage.kind != Kind::Values) return write(place, to_words(buffer->dtype, value, code_));
  code_.line(fmt::format("{} = {};", entry(place.storage, place.index), value));
}

void Memory::move(const Address& to, const Address& from, int64_t bytes, const Expr& is_wanted) {
  Words words = read(place_of(from.buffer, from.indices, bytes));
  if (is_wanted) {
    const std::string condition = code_.named(expressions_.print(is_wanted));
    for (Word& word : words) word = {fmt::format("select(0u, {}, {})", word.as(DType::UInt32), condition)};
  }
  write(place_of(to.buffer, to.indices, bytes), words);
}

/// A function of an element's number and a value. It works on the word around the element.
std::string Memory::exchange_loop(const Storage& storage, Combiner op, DType dtype) {
  const int64_t bytes = bytes_of(dtype);
  const std::string name =
      fmt::format("tl_{}_{}_{}", kAtomicVerbs[static_cast<int>(op)], name_of(dtype), names_.at(&storage));
  return code_.function(name, fmt::format("(at: i32, operand: {0}) -> {0}", type_of(dtype)), [&] {
    const std::string word = fmt::format("&{}[u32(at) / {}u]", names_.at(&storage), 4 / bytes);
    const Word seen{"seen", storage.entry};
    const std::string old = from_words(dtype, {bytes == 4 ? seen : Word{piece_of(seen, "shift", bytes)}});
    if (bytes < 4) code_.line(fmt::format("let shift = u32(at) % {}u * {}u;", 4 / bytes, bytes * 8));
    code_.line(fmt::format("var seen = atomicLoad({});", word));
    code_.block("loop", [&] {
      const Expr combined = Binary{binary_op_of(op), expressions_.bind(Var("old", dtype), old),
                                   expressions_.bind(Var("value", dtype), "operand")};
      Word wanted = to_words(dtype, expressions_.print(combined), code_)[0];
      if (bytes < 4) {
        wanted = {fmt::format("({} & ~({:#x}u << shift)) | ({} << shift)", seen.as(DType::UInt32), mask_of(bytes),
                              operand(wanted.text))};
      }
      code_.line(fmt::format("let tried = atomicCompareExchangeWeak({}, seen, {});", word, wanted.as(storage.entry)));
      code_.line("if tried.exchanged { break; }");
      code_.line("seen = tried.old_value;");
    });
    code_.line(fmt::format("return {};", old));
  });
}

std::string Memory::atomic(const Atomic& update) {
  const DType dtype = update.buffer->dtype;
  const Place place = place_of(update.buffer, update.indices, bytes_of(dtype));
  if (place.bytes == 8) throw error({}, "WebGPU has no atomics on {}", name_of(dtype));
  if (update.order != MemoryOrder::Relaxed) {
    throw error({}, "WebGPU's atomics are relaxed, and cannot acquire or release")
        .help("order the work by launching two kernels");
  }
  const std::string value = expressions_.print(update.value);
  if (dtype == place.storage.entry) {
    return fmt::format("atomic{}(&{}, {})", kAtomicVerbs[static_cast<int>(update.op)],
                       entry(place.storage, place.index), value);
  }
  const std::string index = expressions_.print(place.index);
  return fmt::format("{}({}, {})", exchange_loop(place.storage, update.op, dtype), index, value);
}

}  // namespace tilec::webgpu
