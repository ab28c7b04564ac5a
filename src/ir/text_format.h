#pragma once

#include <string_view>

// The spellings that the printer and the reader of printed IR share. Each table is in the order of its enumeration.

namespace tilec::text_format {

inline constexpr int kVersion = 1;

/// An operator, or the name of a function of two arguments.
inline constexpr std::string_view kBinaryOps[] = {"+",   "-",   "*",  "/", "//", "%",  "truncdiv", "truncmod",
                                                  "min", "max", "&",  "|", "^",  "<<", ">>",       "and",
                                                  "or",  "==",  "!=", "<", "<=", ">",  ">="};
inline constexpr std::string_view kAllocators[] = {"alloc_global", "alloc_shared",   "alloc_shared",
                                                   "alloc_local",  "alloc_fragment", "alloc_tmem"};
inline constexpr std::string_view kLoops[] = {"serial", "unroll", "vectorized", "Pipelined"};
inline constexpr std::string_view kAtomics[] = {"atomic_add", "atomic_max", "atomic_min",
                                                "atomic_and", "atomic_or",  "atomic_xor"};
inline constexpr std::string_view kTileAtomics[] = {"tile_atomic_add", "tile_atomic_max", "tile_atomic_min",
                                                    "tile_atomic_and", "tile_atomic_or",  "tile_atomic_xor"};
inline constexpr std::string_view kReductions[] = {"reduce_sum",    "reduce_max",   "reduce_min",
                                                   "reduce_bitand", "reduce_bitor", "reduce_bitxor"};
inline constexpr std::string_view kScans[] = {"cumsum", "cummax", "cummin", "cumbitand", "cumbitor", "cumbitxor"};
inline constexpr std::string_view kMemoryOrders[] = {"relaxed", "acquire", "release", "acq_rel", "seq_cst"};
inline constexpr std::string_view kWarpPolicies[] = {"Square", "FullRow", "FullCol"};
inline constexpr std::string_view kForms[] = {"tile", "thread", "synced"};

/// The other names after `T.` that stand for nodes. An op of such a name is written `T.call("name", ...)`.
inline constexpr std::string_view kNodeNames[] = {"address_of",
                                                  "assume",
                                                  "call",
                                                  "cast",
                                                  "copy",
                                                  "decl_buffer",
                                                  "dynamic",
                                                  "evaluate",
                                                  "fill",
                                                  "gemm",
                                                  "get_thread_binding",
                                                  "if_then_else",
                                                  "invoke",
                                                  "launch_thread",
                                                  "neg",
                                                  "Shuffle",
                                                  "extract_lane"};

template <class Enum, size_t N>
constexpr std::string_view spell(const std::string_view (&table)[N], Enum value) {
  return table[static_cast<size_t>(value)];
}

}  // namespace tilec::text_format
