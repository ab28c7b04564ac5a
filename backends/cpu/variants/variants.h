#pragma once

#include "tilec/dispatch/dispatcher.h"

// The CPU's variants. They serve blocks that SerializeThreads has left with one thread.

namespace tilec::cpu {

/// Parallel loops as loop nests, and copies within one buffer.
void add_loop_nests(Dispatcher& table);
void add_microkernel_gemm(Dispatcher& table);
void add_padded_rows_gemm(Dispatcher& table);
void add_vector_reductions(Dispatcher& table);

inline constexpr const char* kMicrokernelVariant = "cpu.microkernel";

Predicate runs_on_one_thread();

/// The type in which a gemm or a reduction into `dtype` forms its sums.
DType sum_type_of(DType dtype);

/// The part of an accumulator that the micro-kernel keeps in registers.
struct RegisterBlock {
  int64_t rows;
  int64_t columns;
};
RegisterBlock register_block(const Target& target, DType sum_type);

/// The rows of the gemm that must be multiplied: where A has fewer than its tile, those and one of its padding.
int64_t rows_with_data(const Gemm& gemm);
/// The depth at which a gemm best repays what it does once for each call.
int64_t preferred_depth(const Gemm& gemm, const Target& target);

/// The layout in which the micro-kernel reads B fastest: each run of `columns` columns lies in one piece.
SharedLayout column_panels(int64_t columns);

}  // namespace tilec::cpu
