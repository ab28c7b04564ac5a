#pragma once

#include <set>

#include "src/script/python/evaluator.h"

namespace tilec::script {

/// An existing object that an expression may stand for, or that lies somewhere inside a new one that it may stand for.
struct Origin {
  Thing* thing = nullptr;
  bool is_inside = false;
  auto operator<=>(const Origin&) const = default;
};
using Origins = std::set<Origin>;

/// Whether `into` grew.
inline bool merge(Origins& into, const Origins& more) {
  const size_t before = into.size();
  into.insert(more.begin(), more.end());
  return into.size() > before;
}

/// The arguments of a call that is not made.
struct PossibleCall {
  std::vector<Origins> positional;
  std::vector<std::pair<std::string_view, Origins>> keywords;
  Origins spread;  ///< what may go to any parameter
  bool is_method = false;
};

/// What operations may do to the objects that exist. It poisons those that they may change. Numbers, strings and the
/// values of a kernel never change, and so have no origins.
class PossibleEffects {
 public:
  explicit PossibleEffects(Evaluator& evaluator);
  virtual ~PossibleEffects() = default;

  /// What changed things are poisoned with. It is asked for only when one is found.
  void blame(std::function<Value()> make_poison);
  Origins origins_of(const Value& value);
  /// Hands objects to code that may do anything with them.
  void escape(const Origins& origins);
  Origins call(const Origins& callees, const PossibleCall& arguments);
  void poison_binding(Frame& owner, std::string_view name);

 protected:
  /// Follows the body of a function, and gives what it may return. With no call, its arguments may be anything.
  virtual Origins follow(Function& function, const PossibleCall* call) = 0;
  /// Follows what a generator has yet to do.
  virtual void follow_rest(const Iterator& generator) = 0;
  /// For `globals`, `exec` and their kin.
  virtual void lose_variables(std::string_view by) = 0;

  /// Anything that is new, or that has escaped.
  Origins anything() const { return {{unknown_}}; }
  Origins inside_new(const Origins& origins) const;
  Origins items_of(const Origins& origins);
  Origins attribute_of(const Origins& origins, std::string_view name);
  void set_attribute(const Origins& origins, std::string_view name);
  /// For a store to an item.
  void change(const Origins& origins);
  /// For an operator, a test or a conversion, which may call special methods and use up iterators.
  void touch(const Origins& origins);
  void escape_module(ScriptModule& module, bool with_bindings);
  /// For the classes whose objects have escaped, which may have new members.
  void expose_again();
  const Value& poison();

  Evaluator& ev_;
  std::set<ScriptModule*> lost_modules_;

 private:
  void escape_thing(Thing& thing, Values& further);
  void expose(Class& type, Values& further);
  Origins bound_member(const Value& member, Thing* self, Class* type);
  Origins attribute_of(Thing& thing, std::string_view name);
  Origins call_native(const Builtin& function, const PossibleCall& arguments);
  Origins call_one(Thing& callee, const PossibleCall& arguments);
  Origins all_classes(const Origins& objects);

  Unknown* unknown_;
  Unknown* reader_;
  std::function<Value()> make_poison_;
  std::optional<Value> poison_;
  std::set<Thing*> escaped_;  ///< of those that are not poisoned by it
  std::set<Class*> exposed_;
  std::map<std::pair<Thing*, Thing*>, Value> bound_;
};

/// Whether it is made of numbers, strings, lists, tuples, dicts and sets alone.
bool is_plain_throughout(Evaluator& ev, const Value& value);

}  // namespace tilec::script
