// A RankLink on MPI, and the module's entry point. MPI's own handler of errors ends the whole job,
// which is what a lost rank should do, so no call's status is checked.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <exception>
#include <mutex>
#include <thread>

#include "backends/rank_link.h"
#include "base/error.h"

namespace myna {
namespace {

constexpr int message_tag = 0;
// MPI's blocking calls spin, and would take a core from the kernels. So a wait sleeps between its
// looks, each time for a small share of the time that it has taken.
constexpr std::chrono::nanoseconds shortest_nap = std::chrono::microseconds(20);
constexpr std::chrono::nanoseconds longest_nap = std::chrono::milliseconds(1);
constexpr int naps_in_wait = 16;

class MpiLink final : public RankLink {
 public:
  MpiLink() {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
    if (level < MPI_THREAD_SERIALIZED)
      fail(ErrorKind::Unsupported, "this MPI cannot be called from several threads");
    MPI_Comm_rank(MPI_COMM_WORLD, &place_.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &place_.ranks);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, place_.rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place_.index_on_host);
    MPI_Allreduce(&place_.rank, &place_.first_on_host, 1, MPI_INT, MPI_MIN, machine);
    MPI_Comm_free(&machine);
    char host[MPI_MAX_PROCESSOR_NAME] = {};
    int length = 0;
    MPI_Get_processor_name(host, &length);
    place_.host.assign(host, length);
  }

  ~MpiLink() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  const RankPlace& place() const override { return place_; }

  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows MPI_Wait, but not MPI_Test.
  void send(int rank, std::span<const std::byte> message) override {
    require(message.size() <= INT_MAX, "a message of {} MiB is too large for MPI: lower -ub",
            message.size() >> 20);
    MPI_Request request = MPI_REQUEST_NULL;
    {
      const std::lock_guard lock(mutex_);
      MPI_Isend(message.data(), static_cast<int>(message.size()), MPI_BYTE, rank, message_tag,
                MPI_COMM_WORLD, &request);
    }
    finish(request);
  }

  void receive(int rank, std::vector<std::byte>& message) override {
    MPI_Status status;
    poll(longest_nap, [&](int& has_come) {
      // A look that fetches a message may report it only the next time.
      for (int look = 0; look < 2 && has_come == 0; ++look)
        MPI_Iprobe(rank, message_tag, MPI_COMM_WORLD, &has_come, &status);
    });
    MPI_Request request = MPI_REQUEST_NULL;
    {
      const std::lock_guard lock(mutex_);
      int bytes = 0;
      MPI_Get_count(&status, MPI_BYTE, &bytes);
      message.resize(bytes);
      MPI_Irecv(message.data(), bytes, MPI_BYTE, rank, message_tag, MPI_COMM_WORLD, &request);
    }
    finish(request);
  }
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

 private:
  /// A transfer goes on only while it is looked at.
  void finish(MPI_Request& request) {
    poll(shortest_nap, [&](int& is_done) { MPI_Test(&request, &is_done, MPI_STATUS_IGNORE); });
  }

  template <class Look>
  void poll(std::chrono::nanoseconds longest, Look look) {
    const auto start = std::chrono::steady_clock::now();
    while (true) {
      int is_ready = 0;
      {
        const std::lock_guard lock(mutex_);
        look(is_ready);
      }
      if (is_ready != 0) return;
      const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
      std::this_thread::sleep_for(std::clamp(waited / naps_in_wait, shortest_nap, longest));
    }
  }

  RankPlace place_;
  std::mutex mutex_;
};

}  // namespace
}  // namespace myna

extern "C" __attribute__((visibility("default"))) myna::RankLink* myna_open_link() {
  return new myna::MpiLink();
}
