#pragma once

#include "backends/common/c_emitter.h"
#include "tilec/ir/target.h"

namespace tilec {

/// The emitter of a target whose toolchain gives little but barriers and a way to read another lane. It builds the
/// common dialect's ops and missing math from those.
class PortableEmitter : public CEmitter {
 public:
  PortableEmitter(const Target& target, ScalarRules rules) : CEmitter(std::move(rules)), target_(target) {}

  std::string math_function(const std::string& op, DType dtype) override;

  const Target& target() const { return target_; }
  /// The running thread's number within its warp.
  std::string lane();

 protected:
  /// The toolchain's own function if it has an accurate one, or else empty.
  virtual std::string library_function(const std::string& op, DType dtype) = 0;
  /// The toolchain's float16, and an expression that takes the bits of `value` as another type, both given as text.
  virtual std::string half_type() = 0;
  virtual std::string bit_cast(const std::string& type, const std::string& value) = 0;
  /// A type of that size and alignment through which any memory may be accessed.
  virtual std::string block_type(int64_t bytes) = 0;
  virtual std::string barrier(bool orders_global_memory) = 0;
  virtual std::string warp_barrier() = 0;
  /// A function of an `unsigned` and a lane that gives the value which that lane passed.
  virtual std::string lane_reader() = 0;
  /// The same for the lane whose number differs by the bits of the second argument, which all lanes share; or empty.
  virtual std::string butterfly_reader() { return {}; }
  /// A function of an unsigned integer of 32 or 64 bits. The leading zeros of 0 are never asked for.
  virtual std::string bit_counter(bool leading_zeros, int bits) = 0;
  /// A call of one of the target's own ops, or nothing if it is not one.
  virtual std::optional<std::string> instruction(const Call& applied) = 0;
  /// As `atomic`, for global or shared memory.
  virtual std::string memory_atomic(const Atomic& update, const std::string& pointer) = 0;

  /// For float16.
  std::string widen(DType from, const std::string& bits) override;
  std::string narrow(DType to, const std::string& value) override;
  /// Must be called by `signature`.
  void enter(const Launch& launch) { thread_ = launch.thread_var; }
  /// A function that combines two values as `op` does.
  std::string combining_function(Combiner op, DType dtype);
  std::string reinterpret(DType from, DType to, const std::string& value) override;

 private:
  std::string intrinsic(const Call& applied, const Span& span) override;
  std::string atomic(const Atomic& update, const std::string& pointer) override;
  std::string aliased_element(const Buffer& buffer, const std::string& offset) override;

  std::string block_barrier(const Call& applied);
  std::string shuffle(const Call& applied);
  std::string typed_reader(const std::string& reader, std::string_view stem, DType dtype);
  std::string block_at(const Expr& place, int64_t bytes, bool is_const);
  std::string immediate_copy(const Call& applied);
  std::string count_bits(const Call& applied);

  const Target& target_;
  Var thread_;
};

/// The name of a combiner, for the names of helpers: "add", "max", "min", "and", "or" or "xor".
std::string_view verb_of(Combiner op);

}  // namespace tilec
