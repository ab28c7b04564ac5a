#include "backends/webgpu/runtime/loop_watch.h"

#include <fmt/core.h>

namespace tilec::webgpu {

std::string with_loop_watch(std::string wgsl) {
  const std::string report = "tl_watch_loops(); ";
  // Only entry points return nothing, and only a function's own brace starts a line.
  for (size_t at = wgsl.find("return;"); at != wgsl.npos; at = wgsl.find("return;", at + report.size() + 1))
    wgsl.insert(at, report);
  for (size_t at = wgsl.find("@compute"); at != wgsl.npos; at = wgsl.find("@compute", at + 1))
    wgsl.insert(std::min(wgsl.find("\n}", at), wgsl.size()), report);
  return wgsl + fmt::format(R"(
@group(0) @binding({}) var<storage, read_write> tl_loop_watch: array<atomic<u32>, 2>;

fn tl_watch_loops() {{
  let wanted = atomicLoad(&tl_loop_watch[1]) + 2u;
  var made = 0u;
  while made < wanted {{ made++; }}
  if made != wanted {{ atomicStore(&tl_loop_watch[0], 1u); }}
}}
)",
                            kLoopWatchBinding);
}

}  // namespace tilec::webgpu
