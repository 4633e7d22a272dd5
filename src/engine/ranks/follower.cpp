// The side of the ranks after 0: each answers for its device.
#include <cmath>
#include <new>

#include "base/error.h"
#include "engine/ranks/messages.h"
#include "engine/ranks/ranks.h"
#include "engine/sampling/logits.h"
#include "engine/working_memory.h"

namespace myna {
namespace ranks {
namespace {

/// Of a rank that holds no tokenizer, with MPI's own.
constexpr size_t follower_process_bytes = size_t{32} << 20;

/// As a GPU gives them: `count` for each row, even if fewer tokens are possible.
std::vector<Candidate> select_candidates(std::span<const float> rows, size_t width, int count) {
  std::vector<Candidate> all, top;
  for (; !rows.empty(); rows = rows.subspan(width)) {
    select_top_logits(rows.first(width), count, top);
    for (int32_t token = 0; std::ssize(top) < count; ++token) {
      if (std::isinf(rows[token])) top.push_back({token, rows[token]});
    }
    all.insert(all.end(), top.begin(), top.end());
  }
  return all;
}

class Follower {
 public:
  Follower(const RankPlace& place, const Program& whole, Device& device)
      : place_(place), whole_(whole), device_(device) {}

  void answer(Order order, Reader& in, Writer& out) {
    switch (order) {
      case Order::Describe: return describe(in, out);
      case Order::FreeMemory: out.put(device_.free_memory()); return;
      case Order::MeasureBandwidth: out.put(device_.measure_bandwidth()); return;
      case Order::MatrixBytes: return measure_matrix(in, out);
      case Order::Compile: return compile(in);
      case Order::Release: return plan_.reset();
      case Order::Run: return run(in, out);
      case Order::CopyState:
      case Order::SaveState:
      case Order::RestoreState: return handle_state(order, in, out);
      case Order::StartProfile: return plan().start_profile();
      case Order::FinishProfile: return finish_profile(out);
      case Order::Quit: return;
    }
  }

 private:
  Plan& plan() {
    if (!plan_) fail(ErrorKind::Internal, "it holds no part of a model");
    return *plan_;
  }

  void describe(Reader& in, Writer& out) const {
    std::string identity;
    in.get_list(identity);
    require(identity == identify(whole_), "its model or its version of myna is not that of rank 0");
    // Devices of one name share their memory, so the name tells the machine.
    const std::string machine =
        place_.first_on_host == 0 ? "" : fmt::format("@{}", place_.first_on_host);
    out.put_list(device_.name() + machine);
    out.put_list(fmt::format("rank {} on {}: {}", place_.rank, place_.host, device_.description()));
    out.put(is_host(device_) ? follower_process_bytes : device_.driver_bytes());
  }

  void measure_matrix(Reader& in, Writer& out) const {
    Tensor matrix{in.next<TensorType>()};
    in.get_list(matrix.shape);
    out.put(device_.matrix_bytes(matrix));
  }

  void compile(Reader& in) {
    require(!plan_, "it holds a model already, and can hold only one");
    const PlanOptions options = read_options(in);
    part_ = read_program(in, whole_);
    plan_ = device_.compile(part_, options);
  }

  void run(Reader& in, Writer& out) {
    const int entry = in.next<int>();
    read_batch(in, held_);
    StepResults results = plan().run(entry, held_.batch);
    // Whole rows of logits would be most of what crosses the network.
    std::vector<Candidate> selected;
    if (held_.batch.candidates > 0 && results.candidates.empty()) {
      const Graph& graph = part_.entries[entry];
      selected = select_candidates(results.values[0], graph.nodes[graph.results[0]].width(),
                                   held_.batch.candidates);
      results.candidates = selected;
      results.values[0] = {};
    }
    out.put_list(results.candidates).put(results.values.size());
    for (const std::span<const float> rows : results.values) out.put_list(rows);
  }

  void handle_state(Order order, Reader& in, Writer& out) {
    const auto block = in.next<StateBlock>();
    if (order == Order::CopyState) return plan().copy_state(block, in.next<int>());
    std::vector<std::byte> bytes;
    if (order == Order::RestoreState) {
      in.get_list(bytes);
      return plan().restore_state(block, bytes);
    }
    bytes.resize(in.next<size_t>());
    plan().save_state(block, bytes);
    out.put_list(bytes);
  }

  void finish_profile(Writer& out) {
    const std::vector<OperationTime> times = plan().finish_profile();
    out.put(times.size());
    for (const OperationTime& time : times) out.put_list(time.name).put(time.calls, time.seconds);
  }

  const RankPlace& place_;
  const Program& whole_;
  Device& device_;
  Program part_;
  std::unique_ptr<Plan> plan_;
  HeldBatch held_;
};

Writer failure(ErrorKind kind, std::string_view text) {
  return Writer().put(true, kind).put_list(text);
}

}  // namespace
}  // namespace ranks

void follow_rank_zero(RankLink& link, const Program& whole, Device& device) {
  ranks::Follower follower(link.place(), whole, device);
  std::vector<std::byte> question;
  while (true) {
    link.receive(0, question);
    ranks::Reader in(question);
    const auto order = in.next<ranks::Order>();
    if (order == ranks::Order::Quit) return;
    ranks::Writer out;
    try {
      follower.answer(order, in, out.put(false));
    } catch (const Error& error) {
      out = ranks::failure(error.kind(), error.what());
    } catch (const std::bad_alloc&) {
      out = ranks::failure(ErrorKind::OutOfMemory, "out of memory");
    }
    link.send(0, out.bytes());
  }
}

}  // namespace myna
