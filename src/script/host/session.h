#pragma once

#include "src/script/host/host.h"
#include "src/script/python/evaluator.h"

namespace tilec::script::host {

/// The syntax of one of the host's files.
struct ParsedFile final : Thing {
  std::string type_name() const override { return "parsed file"; }
  std::shared_ptr<const ast::Tree> tree;
};

/// A Module on its way to or from the host.
struct Program final : Thing {
  std::string type_name() const override { return "program"; }
  Module module;
};

/// An evaluator that lasts for the host's outermost request, and turns its values into the host's and back.
class Session final : public Host {
 public:
  explicit Session(Python& host);

  Value ask(std::string_view function, const Values& arguments) override;
  Value plain(const Value& value) override;
  Value take(const Item& item);
  Item give(const Value& value);
  /// The evaluator's function for what `tilec._source.describe` says of one of the host's.
  Function& function_of(const Value& description);

  Python& python;
  LoadOptions options;
  Evaluator ev;

 private:
  Value take_object(const std::shared_ptr<Object>& object);
  Value take_kept(const Kept& kept);
  Value meaning_of(const Values& tagged);
  Item give_thing(Thing& thing);
  Item call(std::string_view function, const Items& arguments);

  /// Each object is held, so that no other can get its address.
  std::unordered_map<const void*, std::pair<std::shared_ptr<Object>, Value>> known_;
  uint32_t age_of_new_objects_ = 0;
};

std::span<const Native> operations();
Session& session_of(Evaluator& ev);
/// Of a tuple of names and values.
NamedValues pairs_of(Evaluator& ev, const Value& pairs);

}  // namespace tilec::script::host
