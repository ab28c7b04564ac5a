#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The keys of `pass_configs`. All of TileLang's are known, though most tune passes that Tilec does not have.

namespace tilec {

/// "tl.enable_fast_math" for "TL_ENABLE_FAST_MATH"; nothing if PassConfigKey has no such member.
std::optional<std::string_view> pass_option_of_member(std::string_view member);

/// Each member of PassConfigKey, with its key as TileLang spells it.
std::vector<std::pair<std::string_view, std::string_view>> pass_config_members();

/// Whether the key is known or declared. Nobody knows what a plug-in or the program's own passes read, so once there
/// are any, every key counts but one that looks like a slip for a known one.
bool is_pass_option(std::string_view key);

/// The spelling that passes ask for: "tir.disable_vectorize" for "tirx.disable_vectorize". Most keys have only one.
std::string_view stored_spelling(std::string_view key);

void declare_pass_option(std::string key);

/// The messages that refuse a key and a member, each with the nearest known one.
std::string no_such_pass_option(std::string_view key);
std::string no_such_pass_config_member(std::string_view member);

}  // namespace tilec
