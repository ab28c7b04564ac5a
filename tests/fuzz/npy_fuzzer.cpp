// Any bytes either load as a tensor that survives saving, or are refused with a diagnostic.

#include <cstdlib>

#include "tilec/runtime/npy.h"
#include "tilec/support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tilec::Tensor tensor;
  try {
    tensor = tilec::decode_npy({data, size}, "input.npy");
  } catch (const tilec::Diagnostic&) {
    return 0;
  }
  const std::string saved = tilec::encode_npy(tensor);
  if (tilec::encode_npy(tilec::decode_npy(saved, "saved.npy")) != saved) std::abort();
  return 0;
}
