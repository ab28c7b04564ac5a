#pragma once

#include "src/debug/block_sample.h"
#include "src/debug/drawn_inputs.h"
#include "src/debug/precision.h"
#include "tilec/debug/bisect.h"
#include "tilec/runtime/compare.h"

namespace tilec {

/// A program, and how strictly its threads must be ordered.
struct Stage {
  Module module;
  Placed placed = Placed::Nothing;
  bool is_generated = false;  ///< whether it runs as the back end's code, and not on the interpreter
};

/// The stages of one compilation on one set of inputs. Each is compared with the one before. All blocks run until a
/// stage is too much work; from then on a sample does.
class InputTrial {
 public:
  struct Outcome {
    std::string wrong_result;  ///< empty if there is none
    std::vector<std::string> doubts;
  };

  InputTrial(InputSet inputs, const Target& target, const CheckOptions& options, Precision precision);

  /// These two throw what `interpret` throws.
  void start(const Stage& stage);
  Outcome advance(const Pass& pass, const Stage& stage);

  const InputSet& inputs() const { return inputs_; }
  /// Of the last stage.
  const Arguments& results() const { return results_; }
  /// These two count the blocks of the first stage.
  int64_t blocks() const { return blocks_in(grids_); }
  int64_t blocks_run() const { return blocks_run_; }
  bool covers_edges() const { return with_edges_; }

 private:
  struct Run {
    Arguments results;
    InterpreterReport report;
  };

  Run run(const Stage& stage, const BlockSample& sample, const Arguments& inputs, InterpreterOptions options) const;
  /// Nothing if it is too much work and the sample can shrink, which it then has.
  std::optional<Arguments> run_or_shrink(const Stage& stage, const BlockSample& sample);
  void shrink_sample(double factor);
  void rerun_last_stage();
  Outcome compare_with_last(const Pass& pass, const Stage& stage, const BlockSample& sample,
                            const Arguments& results) const;
  std::string describe(const Stage& stage, const BlockSample& sample, size_t parameter,
                       const Difference& difference) const;

  InputSet inputs_;
  CheckOptions options_;
  InterpreterOptions interpreter_;
  Precision precision_;
  std::vector<Parameter> parameters_;
  HostValues values_;

  /// A sample is chosen in the grids of the first stage, whose edges are those of the data, and then followed through
  /// the passes that renumber blocks.
  std::vector<Grid> grids_;
  std::vector<std::pair<Module, Module>> renumberings_;
  double share_ = 1;  ///< 0 once no blocks are drawn
  bool with_edges_ = true;
  int64_t blocks_run_ = 0;

  Stage last_;
  BlockSample sample_;
  Arguments results_;
};

/// Whether no block can see what another writes.
bool has_independent_blocks(const Module& module);

}  // namespace tilec
