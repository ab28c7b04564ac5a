#include "src/pass/trace_facts.h"

#include <algorithm>

#include "tilec/ir/op.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

int index_of(const SourceFile& file, std::vector<Trace::File>& files) {
  const auto index = static_cast<int>(std::ranges::find(files, file.path(), &Trace::File::path) - files.begin());
  if (index == std::ssize(files)) files.push_back({file.path(), file.text()});
  return index;
}

/// The bytes of a block's shared buffer, or of one thread's part of another. Zero if that is not known yet.
double bytes_held(const Buffer& buffer) {
  double elements = 1;
  if (buffer->scope == Scope::Fragment) {
    elements = buffer->layout ? static_cast<double>(buffer->layout->register_count()) : 0;
  } else {
    for (const Expr& extent : buffer->shape) {
      const auto* constant = extent.as<IntImm>();
      elements *= constant != nullptr ? static_cast<double>(constant->value) : 0;
    }
  }
  return elements * bits_of(buffer->dtype) / 8;
}

struct Bytes {
  double shared = 0;
  double local = 0;
};

/// The most that is allocated at once below `node`.
Bytes peak_bytes(const Object& node) {
  Bytes own;
  Bytes inner;
  for_each_child(node, [&](const Object& child) {
    if (is_expr(child.kind())) return;
    if (const auto* alloc = child.as<Alloc>(); alloc != nullptr && alloc->buffer->scope != Scope::Global) {
      (is_shared(alloc->buffer->scope) ? own.shared : own.local) += bytes_held(alloc->buffer);
    }
    const Bytes below = peak_bytes(child);
    inner = {std::max(inner.shared, below.shared), std::max(inner.local, below.local)};
  });
  return {own.shared + inner.shared, own.local + inner.local};
}

}  // namespace

Trace::Facts examine(const Module& module, std::string& text, std::vector<Trace::File>& files) {
  Trace::Facts facts;
  int number = 0;
  for (const ScriptLine& line : to_script_lines(module)) {
    (text += line.text) += '\n';
    ++number;
    for (Span span = line.span; span && span.file() != nullptr; span = span.caller()) {
      facts.origins.push_back({number, index_of(*span.file(), files), span.line()});
    }
  }
  for_each<Alloc>(module, [&](const Alloc& alloc, const Object&) {
    if (const auto& layout = alloc.buffer->layout) facts.fragments.push_back({alloc.buffer->name, *layout});
  });
  for_each<Evaluate>(module, [&](const Evaluate& statement, const Object&) {
    const auto* call = statement.value.as<Call>();
    if (call != nullptr && call->op->effect == Effect::Barrier) ++facts.barriers;
  });
  constexpr double kMost = 1e18;  // a declared shape may overflow an integer
  const Bytes peak = peak_bytes(module);
  facts.shared_bytes = static_cast<int64_t>(std::clamp(peak.shared, 0.0, kMost));
  facts.registers = (static_cast<int64_t>(std::clamp(peak.local, 0.0, kMost)) + 3) / 4;
  return facts;
}

}  // namespace tilec
