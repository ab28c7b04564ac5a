#include "backends/webgpu/interface.h"

#include <unordered_set>

#include "src/analysis/accesses.h"

namespace tilec::webgpu {

Interface::Interface(const PrimFunc& func) {
  std::unordered_set<const Node*> written;
  for (const Access& access : accesses_of(func->body)) {
    if (access.writes) written.insert(access.storage());
  }
  for (size_t n = 0; n < func->params.size(); ++n) {
    if (const Buffer buffer = buffer_of(func, func->params[n])) {
      tensors.push_back({n, written.contains(buffer->data.get())});
      continue;
    }
    words.push_back({n, false});
    if (bytes_of(func->params[n].dtype()) == 8) words.push_back({n, true});
  }
}

}  // namespace tilec::webgpu
