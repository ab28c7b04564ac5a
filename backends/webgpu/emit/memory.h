#pragma once

#include "backends/webgpu/emit/numbers.h"
#include "backends/webgpu/emit/storage.h"

namespace tilec::webgpu {

class Expressions;

/// Prints accesses to buffers in terms of the variables that hold them.
class Memory {
 public:
  Memory(const Storages& storages, Expressions& expressions, Code& code)
      : storages_(storages), expressions_(expressions), code_(code) {}

  /// Names the variable, and gives `name: type`.
  std::string declare(const Storage& storage);

  std::string load(const Buffer& buffer, const Exprs& indices);
  void store(const Buffer& buffer, const Exprs& indices, const std::string& value);
  /// Where `is_wanted` is given and false, it writes zeros.
  void move(const Address& to, const Address& from, int64_t bytes, const Expr& is_wanted);
  /// An expression that performs the update and gives the old value.
  std::string atomic(const Atomic& update);

 private:
  /// Piece number `index` of a variable that is cut into pieces of `bytes`.
  struct Place {
    const Storage& storage;
    Expr index;
    int64_t bytes;
  };

  Place place_of(const Buffer& buffer, const Exprs& indices, int64_t bytes);
  std::string entry(const Storage& storage, const Expr& index);
  std::string shift_within_word(const Place& place);
  Words read(const Place& place);
  Words read_vectors(const Place& place);
  void write(const Place& place, const Words& words);
  void write_within_word(const Place& place, const Word& bits);
  std::string exchange_loop(const Storage& storage, Combiner op, DType dtype);

  const Storages& storages_;
  Expressions& expressions_;
  Code& code_;
  std::unordered_map<const Storage*, std::string> names_;
};

}  // namespace tilec::webgpu
