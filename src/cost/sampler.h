#pragma once

#include <array>
#include <unordered_map>

#include "src/interp/lanes.h"
#include "tilec/runtime/signature.h"
#include "tilec/support/function_ref.h"

namespace tilec::cost {

/// A launch, and the host's values when it starts.
struct Started {
  Stmt launch;
  HostValues values;
  std::array<int64_t, 3> grid{1, 1, 1};

  int64_t blocks() const { return grid[0] * grid[1] * grid[2]; }
};

/// Follows one block through a launch with no tensors. It works out integers and conditions for every thread, and
/// visits a few iterations of each loop, each of which stands for several. So its time does not grow with the kernel's.
///
/// An integer from memory is guessed from its address, which keeps it uniform or scattered as the real one would be.
class Sampler {
 public:
  Sampler(const Started& started, int64_t block);
  virtual ~Sampler() = default;

  void run() { visit(launch_.body); }
  /// Whether a loop's length had to be guessed.
  bool has_guessed_trips() const { return has_guessed_trips_; }

 protected:
  /// The bits of a Scalar for each thread, or one for all.
  struct Values {
    std::vector<uint64_t> bits{0};
    DType dtype = DType::Int32;
    bool is_guess = false;

    int64_t at(int thread) const { return Scalar{dtype, bits[bits.size() == 1 ? 0 : thread]}.as_int(); }
  };

  /// Takes every statement that holds no other, and every tile op.
  virtual void reach(const Stmt& stmt) = 0;
  /// Precede each iteration of a loop that stays a loop, and follow its last.
  virtual void start_iteration(const Stmt& /*loop*/) {}
  virtual void leave_loop(const Stmt& /*loop*/) {}

  Values evaluate(const Expr& expr);
  /// Runs `work` for the threads in which `condition` has that value.
  void where(const Values& condition, bool value, FunctionRef<void()> work);

  const Launch& launch() const { return launch_; }
  const interp::Lanes& threads() const { return threads_; }
  /// How many times the block does what is being visited, for each time that it is visited.
  double weight() const { return weight_; }
  /// The variable of the vectorised loop that is being visited, or null.
  const Var& lane() const { return lane_; }

 private:
  void visit(const Stmt& stmt);
  void visit_branch(const If& branch);
  void visit_loop(const Stmt& stmt, const For& loop);
  void visit_iteration(const Stmt& loop, const Stmt& body, double weight, int64_t siblings);
  void visit_jump(const Jump& jump);
  Values for_each_thread(DType dtype, bool is_guess, FunctionRef<int64_t(int thread)> value) const;
  Values combine(BinaryOp op, Values a, Values b, DType result) const;
  Values guess_load(const Load& load);

  const Launch& launch_;
  const HostValues& host_;
  std::unordered_map<const Node*, Values> known_;  ///< by variable, or by the storage of a local integer
  interp::Lanes threads_;
  interp::Lanes continued_;  ///< the threads that wait at the end of the iteration
  interp::Lanes broken_;     ///< and those that wait after the loop
  Var lane_;
  double weight_ = 1;
  int64_t visits_ = 1;  ///< of the present statement, in all
  bool is_under_guess_ = false;
  bool has_guessed_trips_ = false;
};

}  // namespace tilec::cost
