#include "src/support/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tilec {

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t hash_combine(uint64_t seed, uint64_t value) {
  const uint64_t both[] = {seed, value};
  return XXH3_64bits(both, sizeof both);
}

}  // namespace tilec
