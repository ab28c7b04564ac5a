#include "src/support/pass_options.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <vector>

#include "src/support/errors.h"
#include "src/support/startup.h"

namespace tilec {
namespace {

struct Option {
  std::string_view member;  ///< of PassConfigKey; empty if there is none
  /// As it is stored in IR. Tuning records are found by a hash of that, so it never changes.
  std::string_view key;
  std::string_view other_spelling;  ///< TileLang's, where it differs
};

constexpr Option kOptions[] = {
    {"ARITH_Z3_RLIMIT", "arith.z3_rlimit"},
    {"CUDA_KERNELS_OUTPUT_DIR", "cuda.kernels_output_dir"},
    {"TIR_ADD_LOWER_PASS", "tir.add_lower_pass", "tirx.add_lower_pass"},
    {"TIR_DISABLE_CSE", "tir.disable_cse", "tirx.disable_cse_tir"},
    {"TIR_DISABLE_STORAGE_REWRITE", "tir.disable_storage_rewrite", "tirx.disable_storage_rewrite"},
    {"TIR_DISABLE_VECTORIZE", "tir.disable_vectorize", "tirx.disable_vectorize"},
    {"TIR_ENABLE_DEBUG", "tir.enable_debug", "tirx.enable_debug"},
    {"TIR_ENABLE_EQUIV_TERMS_IN_CSE", "tir.enable_equiv_terms_in_cse", "tir.enable_equiv_terms_in_cse_tir"},
    {"TIR_MERGE_STATIC_SMEM", "tir.merge_static_smem", "tirx.merge_static_smem"},
    {"TIR_NOALIAS", "tir.noalias", "tirx.noalias"},
    {"TIR_SIMPLIFY", "tir.simplify", "tirx.Simplify"},
    {"TIR_USE_ASYNC_COPY", "tir.use_async_copy", "tirx.use_async_copy"},
    {"TL_AST_PRINT_ENABLE", "tl.ast_print_enable"},
    {"TL_CONFIG_INDEX_BITWIDTH", "tl.config_index_bitwidth"},
    {"TL_CPU_PARALLEL", "tl.cpu_parallel"},
    {"TL_CPU_PARALLEL_MIN_TRIP", "tl.cpu_parallel_min_trip"},
    {"TL_CUDA_COMPILER", "tl.cuda_compiler"},
    {"TL_DEBUG_MERGE_SHARED_MEMORY_ALLOCATIONS", "tl.debug_merge_shared_memory_allocations"},
    {"TL_DEVICE_COMPILE_FLAGS", "tl.device_compile_flags"},
    {"TL_DISABLE_BUFFER_INIT_CHECK", "tl.disable_buffer_init_check"},
    {"TL_DISABLE_DATA_RACE_CHECK", "tl.disable_data_race_check"},
    {"TL_DISABLE_FAST_MATH", "tl.disable_fast_math"},
    {"TL_DISABLE_LOOP_UNSWITCHING", "tl.disable_loop_unswitching"},
    {"TL_DISABLE_OUT_OF_BOUND_WARNING", "tl.disable_out_of_bound_warning"},
    {"TL_DISABLE_PRELOWER_SEMANTIC_CHECK", "tl.disable_prelower_semantic_check"},
    {"TL_DISABLE_SAFE_MEMORY_ACCESS", "tl.disable_safe_memory_legalize"},
    {"TL_DISABLE_SHARED_MEMORY_REUSE", "tl.disable_shared_memory_reuse"},
    {"TL_DISABLE_SHUFFLE_ELECT", "tl.disable_shuffle_elect"},
    {"TL_DISABLE_THREAD_STORAGE_SYNC", "tl.disable_thread_storage_sync"},
    {"TL_DISABLE_TMA_LOWER", "tl.disable_tma_lower"},
    {"TL_DISABLE_VECTORIZE_256", "tl.disable_vectorize_256"},
    {"TL_DISABLE_WARP_SPECIALIZED", "tl.disable_warp_specialized"},
    {"TL_DISABLE_WGMMA", "tl.disable_wgmma"},
    {"TL_DUMP_IR_DIR", "tl.dump_ir_dir", "tl.dump_ir_path"},
    {"TL_EMIT_LINE_DIRECTIVES", "tl.emit_line_directives"},
    {"TL_ENABLE_AGGRESSIVE_SHARED_MEMORY_MERGE", "tl.enable_aggressive_shared_memory_merge"},
    {"TL_ENABLE_ASYNC_COPY", "tl.enable_async_copy"},
    {"TL_ENABLE_AUTO_SCHEDULE", "tl.enable_auto_schedule"},
    {"TL_ENABLE_AUTO_WARP_SPECIALIZATION", "tl.enable_auto_warp_specialization"},
    {"TL_ENABLE_DUMP_IR", "tl.enable_dump_ir"},
    {"TL_ENABLE_FAST_MATH", "tl.enable_fast_math"},
    {"TL_ENABLE_FP32X2_REDUCTION", "tl.enable_fp32x2_reduction"},
    {"TL_ENABLE_LOWER_LDGSTG", "tl.enable_lower_ldgstg"},
    {"TL_ENABLE_LOWER_LDGSTG_PREDICATED", "tl.enable_lower_ldgstg_predicated"},
    {"TL_ENABLE_PTXAS_VERBOSE_OUTPUT", "tl.enable_ptxas_verbose_output"},
    {"TL_ENABLE_REDUCER_PLAN_VERBOSE", "tl.enable_reducer_plan_verbose"},
    {"TL_ENABLE_VECTORIZE_PLANNER_VERBOSE", "tl.enable_vectorize_planner_verbose"},
    {"TL_FORCE_LET_INLINE", "tl.force_let_inline"},
    {"TL_IF_STMT_BINDING_INLINE_REPLAYABLE_BINDS", "tl.if_stmt_binding_inline_replayable_binds"},
    {"TL_LAYOUT_COST_MODEL", "tl.layout_cost_model"},
    {"TL_LAYOUT_VISUALIZATION_ENABLE", "tl.layout_visualization_enable"},
    {"TL_LAYOUT_VISUALIZATION_FORMATS", "tl.layout_visualization_formats"},
    {"TL_LOOP_UNSWITCHING_ALLOW_NON_TRIVIAL_ELSE", "tl.loop_unswitching_allow_non_trivial_else"},
    {"TL_PASS_PROFILE", "tl.pass_profile"},
    {"TL_PASS_PROFILE_THRESHOLD_MS", "tl.pass_profile_threshold_ms"},
    {"TL_PTXAS_REGISTER_USAGE_LEVEL", "tl.ptxas_register_usage_level"},
    {"TL_REDUCER_FORCE_BASELINE", "tl.reducer_force_baseline"},
    {"TL_SIMPLIFY", "tl.simplify", "tl.Simplify"},
    {"TL_SIMPLIFY_APPLY_CONSTRAINTS_TO_BOOLEAN_BRANCHES", "tl.simplify_apply_constraints_to_boolean_branches",
     "apply_constraints_to_boolean_branches"},
    {"TL_SIMPLIFY_CONVERT_BOOLEAN_TO_AND_OF_ORS", "tl.simplify_convert_boolean_to_and_of_ors",
     "convert_boolean_to_and_of_ors"},
    {"TL_SIMPLIFY_ENABLE_LET_INLINE", "tl.simplify_enable_let_inline", "enable_simplify_let_inline"},
    {"TL_SIMPLIFY_PROPAGATE_KNOWNS_TO_PROVE_CONDITIONAL", "tl.simplify_propagate_knowns_to_prove_conditional",
     "propagate_knowns_to_prove_conditional"},
    {"TL_SIMPLIFY_PROPAGATE_KNOWNS_TO_SIMPLIFY_EXPRESSIONS", "tl.simplify_propagate_knowns_to_simplify_expressions",
     "propagate_knowns_to_simplify_expressions"},
    {"TL_SIMPLIFY_TRANSITIVELY_PROVE_INEQUALITIES", "tl.simplify_transitively_prove_inequalities",
     "transitively_prove_inequalities"},
    {"TL_STORAGE_REWRITE_DETECT_INPLACE", "tl.storage_rewrite_detect_inplace"},
    {"", "s_tir.HoistExpression"},
    {"", "s_tir.HoistIfThenElse"},
    {"", "s_tir.InjectDoubleBuffer"},
    {"", "s_tir.LoopPartition"},
    {"", "tirx.HoistIfThenElseExprWithBlock"},
    {"", "tirx.RemoveNoOp"},
    {"", "tirx.UnrollLoop"},
    {"", "tirx.debug_keep_trivial_loop"},
    {"", "tirx.disable_assert"},
    {"", "tirx.enable_buffer_level_predication"},
    {"", "tirx.experimental_dma_bypass_cache"},
    {"", "tirx.instrument_bound_checkers"},
    {"", "tirx.instrument_lwp"},
    {"", "tirx.is_entry_func"},
    {"", "tirx.ptx_ldg32"},
    {"", "tirx.vtcm_capacity"},
    {"", "tl.AscendRemoveNoOp"},
    {"", "tl.UnrollLoop"},
};

/// A key that is this near to a known one is taken for a slip, even if a plug-in might read it.
constexpr size_t kMostEditsOfASlip = 2;
constexpr size_t kLongestComparedName = 100;

struct DeclaredKeys {
  std::mutex mutex;
  std::vector<std::string> keys;
};

DeclaredKeys& declared() {
  static DeclaredKeys instance;
  return instance;
}

std::vector<std::string> known_keys() {
  const std::scoped_lock lock(declared().mutex);
  std::vector<std::string> keys = declared().keys;
  for (const Option& option : kOptions) {
    if (!option.other_spelling.empty()) keys.emplace_back(option.other_spelling);
    keys.emplace_back(option.key);
  }
  return keys;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t n = 0; n < b.size(); ++n) {
      const size_t replaced = diagonal + static_cast<size_t>(letter != b[n]);
      diagonal = row[n + 1];
      row[n + 1] = std::min({replaced, row[n] + 1, diagonal + 1});
    }
  }
  return row.back();
}

/// The nearest of the names, if it is at most `most_edits` away; else empty.
std::string nearest(std::string_view name, const std::vector<std::string>& names, size_t most_edits) {
  if (name.size() > kLongestComparedName) return {};
  const auto distance = [&](const std::string& other) { return edit_distance(name, other); };
  const std::string best = std::ranges::min(names, {}, distance);
  return distance(best) <= most_edits ? best : "";
}

std::string suggestion(std::string_view name, const std::vector<std::string>& names) {
  const std::string best = nearest(name, names, (name.size() + 1) / 3);
  return best.empty() ? "" : fmt::format("; did you mean '{}'?", best);
}

}  // namespace

std::optional<std::string_view> pass_option_of_member(std::string_view member) {
  const auto* option = std::ranges::find(kOptions, member, &Option::member);
  return member.empty() || option == std::end(kOptions) ? std::nullopt : std::optional(option->key);
}

std::vector<std::pair<std::string_view, std::string_view>> pass_config_members() {
  std::vector<std::pair<std::string_view, std::string_view>> members;
  for (const auto& [member, key, other_spelling] : kOptions) {
    if (!member.empty()) members.emplace_back(member, other_spelling.empty() ? key : other_spelling);
  }
  return members;
}

std::string_view stored_spelling(std::string_view key) {
  const auto* option = std::ranges::find(kOptions, key, &Option::other_spelling);
  return key.empty() || option == std::end(kOptions) ? key : option->key;
}

bool is_pass_option(std::string_view key) {
  const std::vector<std::string> keys = known_keys();
  if (std::ranges::count(keys, key) > 0) return true;
  return has_foreign_code != nullptr && has_foreign_code() && nearest(key, keys, kMostEditsOfASlip).empty();
}

void declare_pass_option(std::string key) {
  const std::scoped_lock lock(declared().mutex);
  declared().keys.push_back(std::move(key));
}

std::string no_such_pass_option(std::string_view key) {
  const std::optional<std::string_view> of_member = pass_option_of_member(key);
  return fmt::format("there is no pass option '{}'{}", key, suggestion(of_member.value_or(key), known_keys()));
}

std::string no_such_pass_config_member(std::string_view member) {
  std::vector<std::string> members;
  for (const Option& option : kOptions) members.emplace_back(option.member);
  return fmt::format("PassConfigKey has no member '{}'{}", member, suggestion(member, members));
}

}  // namespace tilec
