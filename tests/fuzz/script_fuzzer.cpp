// Any text either loads as IR that verifies and parses back, or is refused with a diagnostic.

#include "tilec/driver/compile.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"
#include "tilec/ir/verifier.h"
#include "tilec/script/load.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tilec::initialize();
  tilec::Module module;
  try {
    module = tilec::load_source({data, size}).module;
  } catch (const tilec::Diagnostic&) {
    return 0;
  }
  tilec::verify(module);
  tilec::assert_structural_equal(module, tilec::load_source(tilec::to_script(module)).module);
  return 0;
}
