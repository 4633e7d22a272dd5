// Experts and tables that stay on the drive.
#include <algorithm>
#include <filesystem>
#include <map>

#include "backends/cpu/drive/route_guesses.h"
#include "backends/experts/drive_share.h"
#include "backends/selftest/expert_devices.h"
#include "backends/selftest/selftest.h"
#include "base/drive_reader.h"
#include "base/log.h"
#include "expert_programs.h"
#include "support/errors.h"
#include "support/files.h"

namespace myna::selftest {
namespace {

/// Rows in a file, as a checkpoint has them.
class FileRows final : public TensorData {
 public:
  FileRows(std::shared_ptr<const MappedFile> file, size_t offset, size_t row_bytes)
      : file_(std::move(file)), offset_(offset), row_bytes_(row_bytes) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    const auto range = file_->bytes().subspan(offset_ + first * row_bytes_, count * row_bytes_);
    DriveReader* reader = DriveReader::of_this_thread();
    return reader != nullptr ? reader->read(*file_, range, scratch) : range.data();
  }

 private:
  std::shared_ptr<const MappedFile> file_;
  size_t offset_, row_bytes_;
};

TEST(Drive, GivesTheSameBitsAsMemoryWithAnyCache) {
  set_log_level(LogLevel::Warning);
  for (const Case& test : expert_cases()) {
    const CaseResults expected = run_case(*open_device("cpu"), test);
    for (const double share : {0., 0.3, 2.}) {
      const auto device = with_cached_experts(open_device("cpu"), ExpertHome::Drive, share);
      EXPECT_TRUE(run_case(*device, test) == expected) << test.name << " with " << share;
    }
  }
}

TEST(Drive, GuessesAreTheNextRoutersChoicesForThisLayersStream) {
  // These layers add nothing to the stream, so a guess must be right.
  Program program;
  CaseBuilder g(program);
  g.finish({expert_layers(g, 0)});
  Graph& graph = program.entries[0];
  cpu::add_route_guesses(graph);
  const ValueId first = cpu::next_experts(graph, 0), second = cpu::next_experts(graph, first);
  const ValueId guess = graph.nodes[first].inputs[cpu::guesses_input];
  ASSERT_NE(guess, no_value);
  EXPECT_LT(guess, first);
  graph.results.clear();
  const Expression to_float = {{Function::Argument, Element::Integer},
                               {Function::ToFloat, Element::Float}};
  for (const ValueId value : {guess, graph.nodes[second].inputs[op::Experts::Choices],
                              graph.nodes[first].inputs[op::Experts::Choices]}) {
    graph.results.push_back(static_cast<ValueId>(graph.nodes.size()));
    graph.nodes.push_back({op::Map{to_float}, {value}, graph.nodes[value].shape, Rows::Tokens});
  }
  const auto plan = open_device("cpu")->compile(program, {});
  const auto values = plan->run(0, {.sequences = {{.count = 4}}, .tokens = {1, 2, 3, 4}}).values;
  EXPECT_TRUE(std::ranges::equal(values[0], values[1]));
  EXPECT_FALSE(std::ranges::equal(values[0], values[2]));
}

TEST(Drive, AReadErrorFailsOneStepOnly) {
  set_log_level(LogLevel::Warning);
  for (const WeightReading failing : {WeightReading::ByExpert, WeightReading::ByRow}) {
    Program program;
    CaseBuilder g(program);
    g.finish({expert_layers(g, 1)});
    const Batch batch{.sequences = {{.count = 3}}, .tokens = {5, 6, 7}};
    const auto in_memory = open_device("cpu")->compile(program, {});
    const std::span<const float> expected = in_memory->run(0, batch).values[0];

    const std::vector<WeightReading> readings = weight_readings(program);
    std::string bytes = "not aligned";
    std::map<size_t, size_t> offsets;
    for (size_t i = 0; i < readings.size(); ++i) {
      if (readings[i] != failing) continue;
      const Tensor& tensor = program.weights[i].tensor;
      std::vector<std::byte> scratch;
      offsets[i] = bytes.size();
      bytes.append(reinterpret_cast<const char*>(tensor.data->rows(0, tensor.row_count(), scratch)),
                   tensor.bytes());
    }
    const testing::TemporaryFolder folder;
    const auto file = std::make_shared<const MappedFile>(folder.write("weights", bytes));
    for (const auto& [weight, offset] : offsets) {
      Tensor& tensor = program.weights[weight].tensor;
      tensor.data = std::make_shared<FileRows>(file, offset, tensor.row_bytes());
    }
    const auto plan =
        with_cached_experts(open_device("cpu"), ExpertHome::Drive)->compile(program, {});
    std::filesystem::resize_file(file->path(), 100);
    EXPECT_ERROR(plan->run(0, batch), "weights: it has become shorter");
    folder.write("weights", bytes);
    EXPECT_TRUE(std::ranges::equal(plan->run(0, batch).values[0], expected));
  }
}

TEST(Drive, ShortRangesInSequenceShareTheirReads) {
  std::string bytes(300'001, 0);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i * i / 251);
  const testing::TemporaryFolder folder;
  const MappedFile file(folder.write("rows", bytes));
  DriveReader reader;
  std::vector<std::byte> scratch;
  const auto reads_back = [&](std::span<const std::byte> range) {
    return std::equal(range.begin(), range.end(), reader.read(file, range, scratch));
  };
  for (size_t at = 1; at < bytes.size(); at += 200)
    ASSERT_TRUE(reads_back(file.bytes().subspan(at, 100))) << at;
  EXPECT_LT(reader.bytes_read(), bytes.size() * 11 / 10);
  EXPECT_TRUE(reads_back(file.bytes().last(70'000)));
  EXPECT_TRUE(reads_back(file.bytes().last(1)));
  EXPECT_TRUE(reads_back(file.bytes().first(1)));
}

}  // namespace
}  // namespace myna::selftest
