// A model over the processes of an MPI job. Rank 0 runs the engine, and to it each other rank is
// one more device.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/device.h"
#include "backends/rank_link.h"

namespace myna {

/// Null unless mpirun started this process as one of several.
std::unique_ptr<RankLink> join_mpi_job();

/// Rank 0's end. It must be destroyed on the thread that made the link, and ends the other ranks.
class RankLeader : public std::enable_shared_from_this<RankLeader> {
 public:
  explicit RankLeader(std::unique_ptr<RankLink> link)
      : link_(std::move(link)), lines_(link_->place().ranks) {}
  ~RankLeader();

  void ask(int rank, std::span<const std::byte> question, std::vector<std::byte>& answer);
  /// One for each other rank, which compiles parts of `whole` and holds one plan at a time. Throws
  /// unless they have all opened the same model.
  std::vector<std::shared_ptr<Device>> devices(const Program& whole);

 private:
  std::unique_ptr<RankLink> link_;
  std::vector<std::mutex> lines_;  ///< A rank has one question at a time.
};

/// Any other rank's end: it does what rank 0 asks of `device`, until that ends the job.
void follow_rank_zero(RankLink& link, const Program& whole, Device& device);

}  // namespace myna
