// Rank 0's side: a device and a plan that pass each call on to another rank.
#include <algorithm>
#include <exception>

#include "base/error.h"
#include "base/library.h"
#include "base/log.h"
#include "base/system.h"
#include "engine/ranks/messages.h"
#include "engine/ranks/ranks.h"

namespace myna {
namespace ranks {
namespace {

/// The line to one rank.
class Caller {
 public:
  Caller(std::shared_ptr<RankLeader> leader, int rank) : leader_(std::move(leader)), rank_(rank) {}

  /// The answer lasts until the next call. Throws the rank's error, if it had one.
  Reader call(const Writer& question) {
    leader_->ask(rank_, question.bytes(), answer_);
    Reader in(answer_);
    if (!in.next<bool>()) return in;
    const auto kind = in.next<ErrorKind>();
    std::string text;
    in.get_list(text);
    fail(kind, "rank {}: {}", rank_, text);
  }

 private:
  std::shared_ptr<RankLeader> leader_;
  int rank_;
  std::vector<std::byte> answer_;
};

class RemotePlan final : public Plan {
 public:
  explicit RemotePlan(Caller caller) : caller_(std::move(caller)) {}

  ~RemotePlan() override {
    try {
      caller_.call(Writer().put(Order::Release));
    } catch (const std::exception& error) {
      log(LogLevel::Warning, "a rank still holds its part of the model: {}", error.what());
    }
  }

  StepResults run(int entry, const Batch& batch) override {
    Writer out;
    write_batch(out.put(Order::Run, entry), batch);
    Reader in = caller_.call(out);
    in.get_list(candidates_);
    values_.resize(in.next<size_t>());
    for (std::vector<float>& rows : values_) in.get_list(rows);
    return {.values = {values_.begin(), values_.end()}, .candidates = candidates_};
  }

  void copy_state(StateBlock from, int to) override {
    caller_.call(Writer().put(Order::CopyState, from, to));
  }

  void save_state(StateBlock block, std::span<std::byte> bytes) override {
    std::vector<std::byte> saved;
    caller_.call(Writer().put(Order::SaveState, block, bytes.size())).get_list(saved);
    std::copy_n(saved.begin(), std::min(saved.size(), bytes.size()), bytes.begin());
  }

  void restore_state(StateBlock block, std::span<const std::byte> bytes) override {
    caller_.call(Writer().put(Order::RestoreState, block).put_list(bytes));
  }

  void start_profile() override { caller_.call(Writer().put(Order::StartProfile)); }

  std::vector<OperationTime> finish_profile() override {
    Reader in = caller_.call(Writer().put(Order::FinishProfile));
    std::vector<OperationTime> times(in.next<size_t>());
    for (OperationTime& time : times) {
      in.get_list(time.name);
      in.get(time.calls, time.seconds);
    }
    return times;
  }

 private:
  Caller caller_;
  std::vector<std::vector<float>> values_;
  std::vector<Candidate> candidates_;
};

class RemoteDevice final : public Device {
 public:
  RemoteDevice(Caller caller, const Program& whole) : caller_(std::move(caller)) {
    Reader in = caller_.call(Writer().put(Order::Describe).put_list(identify(whole)));
    in.get_list(name_);
    in.get_list(description_);
    in.get(driver_bytes_);
    for (int i = 0; i < std::ssize(whole.weights); ++i)
      numbers_.emplace(whole.weights[i].tensor.data.get(), i);
  }

  std::string name() const override { return name_; }
  std::string description() const override { return description_; }
  size_t driver_bytes() const override { return driver_bytes_; }

  size_t free_memory() const override {
    return caller_.call(Writer().put(Order::FreeMemory)).next<size_t>();
  }

  double measure_bandwidth() override {
    return caller_.call(Writer().put(Order::MeasureBandwidth)).next<double>();
  }

  size_t matrix_bytes(const Tensor& matrix) const override {
    size_t& bytes = matrix_sizes_[{matrix.type, matrix.shape}];
    if (bytes == 0) {
      bytes = caller_.call(Writer().put(Order::MatrixBytes, matrix.type).put_list(matrix.shape))
                  .next<size_t>();
    }
    return bytes;
  }

  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    Writer out;
    write_options(out.put(Order::Compile), options);
    write_program(out, program, numbers_);
    caller_.call(out);
    return std::make_unique<RemotePlan>(caller_);
  }

 private:
  mutable Caller caller_;
  std::string name_;
  std::string description_;
  size_t driver_bytes_ = 0;
  WeightNumbers numbers_;
  mutable std::map<std::pair<TensorType, Shape>, size_t> matrix_sizes_;
};

}  // namespace
}  // namespace ranks

std::unique_ptr<RankLink> join_mpi_job() {
  if (environment_variable("OMPI_COMM_WORLD_SIZE").value_or("1") == "1") return nullptr;
  const auto module = find_module("libmyna-mpi.so");
  if (!module) {
    fail(ErrorKind::Unsupported,
         "this myna was built without Open MPI: libmyna-mpi.so is missing. With -sm none, each "
         "process runs the whole model");
  }
  return std::unique_ptr<RankLink>(
      reinterpret_cast<RankLink* (*)()>(load_symbol(*module, "myna_open_link"))());
}

RankLeader::~RankLeader() {
  if (std::uncaught_exceptions() > 0) return;
  const auto quit = ranks::Order::Quit;
  for (int rank = 1; rank < link_->place().ranks; ++rank)
    link_->send(rank, std::as_bytes(std::span(&quit, 1)));
}

void RankLeader::ask(int rank, std::span<const std::byte> question,
                     std::vector<std::byte>& answer) {
  const std::lock_guard lock(lines_[rank]);
  link_->send(rank, question);
  link_->receive(rank, answer);
}

std::vector<std::shared_ptr<Device>> RankLeader::devices(const Program& whole) {
  std::vector<std::shared_ptr<Device>> devices;
  for (int rank = 1; rank < link_->place().ranks; ++rank) {
    devices.push_back(
        std::make_shared<ranks::RemoteDevice>(ranks::Caller(shared_from_this(), rank), whole));
  }
  return devices;
}

}  // namespace myna
