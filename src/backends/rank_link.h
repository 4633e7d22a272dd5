// Messages between the processes of an MPI job. The module in `mpi` provides them, so that myna
// starts without MPI.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace myna {

struct RankPlace {
  int rank = 0;
  int ranks = 1;
  int first_on_host = 0;  ///< The lowest rank on this machine.
  int index_on_host = 0;
  std::string host;
};

/// Any thread may send and receive, but only one at a time with one rank. The thread that made the
/// link must destroy it, which waits for all the ranks to do so, unless an exception is ending this
/// one: then MPI ends the job.
class RankLink {
 public:
  virtual ~RankLink() = default;

  virtual const RankPlace& place() const = 0;
  virtual void send(int rank, std::span<const std::byte> message) = 0;
  /// Mostly sleeps while it waits.
  virtual void receive(int rank, std::vector<std::byte>& message) = 0;
};

}  // namespace myna
