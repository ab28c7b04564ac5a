#pragma once

#include <algorithm>
#include <string_view>

#include "tilec/ir/stmt.h"

namespace tilec {

/// Values by name, kept in the order of their names. Each key is a StringImm.
template <class Value>
class NameMap {
 public:
  using Entry = std::pair<Expr, Value>;

  static const std::string& name_of(const Entry& entry) { return entry.first.template as<StringImm>()->value; }

  /// Null if there is no such name.
  Value get(std::string_view name) const {
    const auto at = std::ranges::lower_bound(entries_, name, {}, name_of);
    return at != entries_.end() && name_of(*at) == name ? at->second : Value();
  }

  void set(const std::string& name, Value value) {
    const auto at = std::ranges::lower_bound(entries_, name, {}, name_of);
    if (at != entries_.end() && name_of(*at) == name) {
      at->second = std::move(value);
    } else {
      entries_.emplace(at, StringImm{name}, std::move(value));
    }
  }

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  const Entry& operator[](size_t index) const { return entries_[index]; }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

/// An attribute's value is a constant expression, a List, a Dict, a TensorValue or a FunctionName.
using Attrs = NameMap<Object>;
TILEC_NODE(ListNode, (std::vector<Object>, items));
using List = Ref<ListNode>;
TILEC_NODE(DictNode, (Attrs, items));
using Dict = Ref<DictNode>;
/// A constant array: the bits of each element, as in a Scalar, in row-major order.
TILEC_NODE(TensorValueNode, (DType, dtype), (std::vector<int64_t>, shape), (std::vector<int64_t>, bits));
using TensorValue = Ref<TensorValueNode>;
/// Stands for a function outside the module, such as a registered pass or op. Two are equal if their names are.
TILEC_NODE(FunctionNameNode, (std::string, name));
using FunctionName = Ref<FunctionNameNode>;

/// A List of the positions of the parameters that a call allocates and returns. Negative ones count from the end.
inline constexpr const char* kOutIdxAttr = "tilelang_out_idx";
/// A Dict of pass options, by keys such as "tl.enable_fast_math".
inline constexpr const char* kPassConfigsAttr = "tilelang_pass_configs";
/// A List of strings for the toolchain.
inline constexpr const char* kCompileFlagsAttr = "tilelang_compile_flags";

/// How far a function has been lowered. See docs/ir.md.
enum class Form : uint8_t {
  Tile,    ///< tile ops and fragments; shared memory is ordered implicitly
  Thread,  ///< per-thread code only; shared memory is still ordered implicitly
  Synced,  ///< the same, with every barrier written out
};
std::string_view name_of(Form form);

using BufferMap = std::vector<std::pair<Var, Buffer>>;

/// A parameter is a scalar, or a handle that `buffer_map` gives a buffer; the builder makes it that buffer's `data`.
/// Other variables in the shapes and strides of those buffers are run-time sizes, found from the arguments.
/// With `explicit_bounds`, every guard is written out and no Load, Store or Atomic may leave its buffer.
// clang-format off
TILEC_NODE(PrimFuncNode,
           (Vars, params, Binder),
           (BufferMap, buffer_map, Signature),
           (Stmt, body),
           (Attrs, attrs),
           (Form, form),
           (bool, explicit_bounds));
// clang-format on
using PrimFunc = Ref<PrimFuncNode>;

/// The buffer of a parameter, or null for a scalar.
Buffer buffer_of(const PrimFunc& func, const Var& param);
PrimFunc with_body(const PrimFunc& func, Stmt body);
PrimFunc with_attr(const PrimFunc& func, const std::string& name, Object value);

/// `entry` names the function that a user calls. The others are device functions: each body is one Launch.
TILEC_NODE(ModuleNode, (NameMap<PrimFunc>, functions), (std::string, entry));
using Module = Ref<ModuleNode>;

Module make_module(const PrimFunc& entry, const std::string& name = "main");
PrimFunc entry_of(const Module& module);

}  // namespace tilec
