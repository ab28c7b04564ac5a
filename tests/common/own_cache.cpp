#include <cstdlib>

/// Runs before any test. The linker is told to keep it.
extern "C" __attribute__((constructor)) void tilec_tests_own_cache() {
  setenv("TILEC_CACHE_DIR", TILEC_BINARY_DIR "/kernel_cache", 1);
}
