// Any text either loads as IR that can be saved again, or is refused with a diagnostic.

#include "tilec/driver/compile.h"
#include "tilec/ir/json.h"
#include "tilec/script/load.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tilec::initialize();
  tilec::Module module;
  try {
    module = tilec::load_source({data, size}, {}, "input.json").module;
  } catch (const tilec::Diagnostic&) {
    return 0;
  }
  tilec::load_json(tilec::save_json(module));
  return 0;
}
