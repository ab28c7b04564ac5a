#pragma once

#include <string_view>

// The passes that the layers below and above them must know.

namespace tilec {

/// Adds the compiler's own assumptions about the arguments.
inline constexpr std::string_view kAssumptionsPass = "AssumeAlignedArguments";
/// After it, a program has the barriers that global memory needs.
inline constexpr std::string_view kGlobalBarrierPass = "OrderGlobalAccesses";
/// After it, a program has every barrier that it needs.
inline constexpr std::string_view kBarrierPass = "ThreadSync";
/// After it, a program has every proxy fence that it needs.
inline constexpr std::string_view kProxyFencePass = "InsertProxyFences";

}  // namespace tilec
