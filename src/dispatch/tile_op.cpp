#include "src/dispatch/tile_op.h"

#include "src/ir/reflection.h"
#include "src/support/errors.h"

namespace tilec {
namespace {

const Field& dispatch_field(const Stmt& op) {
  for (const Field& field : node_type(op.kind()).fields) {
    if (field.name == "dispatch") return field;
  }
  throw internal_error("a {} is not a tile op", node_type(op.kind()).name);
}

}  // namespace

std::string_view primitive_of(const Stmt& op) {
  switch (op.kind()) {
    case NodeKind::Copy: return "copy";
    case NodeKind::Fill: return "fill";
    case NodeKind::Gemm: return op.as<Gemm>()->metadata ? "gemm_sp" : "gemm";
    case NodeKind::Reduce: return "reduce";
    case NodeKind::Scan: return "scan";
    case NodeKind::TileAtomic: return "atomic";
    case NodeKind::Transpose: return "transpose";
    case NodeKind::Im2col: return "im2col";
    case NodeKind::Parallel: return "parallel";
    case NodeKind::For:
    case NodeKind::Store:
    case NodeKind::Let: return "unpack";
    default: throw internal_error("a {} is not a tile op", node_type(op.kind()).name);
  }
}

std::string dispatch_of(const Stmt& op) {
  return is_tile_op(op.kind()) ? std::get<std::string>(dispatch_field(op).datum(*op.get())) : "";
}

Stmt with_dispatch(const Stmt& op, const std::string& variant) {
  std::unique_ptr<Node> draft = node_type(op.kind()).draft(op.get());
  dispatch_field(op).set_datum(*draft, variant);
  return Stmt(finish(std::move(draft)).get());
}

Predicate needs_feature(const std::string& feature) {
  return {"has-" + feature, [feature](const Stmt& /*op*/, const Site& site) {
            if (site.target().has(feature)) return Verdict::yes();
            return Verdict::no(fmt::format("{} has no {}", site.target().str(), feature));
          }};
}

}  // namespace tilec
