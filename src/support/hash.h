#pragma once

#include <cstdint>
#include <string_view>

// Hashes that are the same in every process.

namespace tilec {

uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);
uint64_t hash_combine(uint64_t seed, uint64_t value);

}  // namespace tilec
