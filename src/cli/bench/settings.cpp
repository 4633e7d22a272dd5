#include "cli/bench/settings.h"
#include "cli/sizes.h"

#include <algorithm>

namespace myna {
namespace {

constexpr int most_bench_tokens = 1 << 24;
constexpr size_t most_list_values = 10000;

void append_range(const std::string& text, std::vector<int>& values) {
  const size_t dash = text.find('-', 1);
  if (dash == std::string::npos) return values.push_back(parse_as<int>(text));
  const size_t sign = text.find_first_of("+*", dash);
  const int last = parse_as<int>(text.substr(dash + 1, sign - dash - 1));
  const int64_t step = sign == std::string::npos ? 1 : parse_as<int>(text.substr(sign + 1));
  const bool multiplies = sign != std::string::npos && text[sign] == '*';
  int64_t value = parse_as<int>(text.substr(0, dash));
  require(value <= last, "the range {} is empty", text);
  while (value <= last) {
    values.push_back(static_cast<int>(value));
    const int64_t next = multiplies ? value * step : value + step;
    require(next > value, "the range {} never ends", text);
    require(values.size() <= most_list_values, "{} has over {} values", text, most_list_values);
    value = next;
  }
}

/// The values of the flags that multiply the tests. An empty list was not given.
struct TestLists {
  std::vector<int> prompts, generated, depths, sequences;
  std::vector<BenchTest> combined;
};

struct SetupLists {
  std::vector<int> batches, micro_batches, threads, gpu_layers, cpu_expert_layers;
  std::vector<std::string> devices, shares, tensor_places;
  std::vector<TensorType> key_types, value_types;
};

void declare_integers(CommandLine& line, std::string_view spelling, std::vector<int>& values,
                      int least, std::string help) {
  const auto set = [&values, least](const std::string& text) {
    for (const int value : parse_integer_list(text)) {
      require(value >= least && value <= most_bench_tokens, "{} is out of range", value);
      values.push_back(value);
    }
  };
  line.on_value(spelling, set, std::move(help));
}

template <class T>
void declare_list(CommandLine& line, std::string_view spelling, std::vector<T>& values,
                  std::string help) {
  const auto set = [&values](const std::string& text) {
    for (const std::string& part : split_list(text)) parse_value(part, values.emplace_back());
  };
  line.on_value(spelling, set, std::move(help));
}

void declare_tests(CommandLine& line, TestLists& lists) {
  line.heading("Tests (values take lists and ranges: 1,2 1-4 0-32+8 1-64*2)");
  declare_integers(line, "-p, -npp, --n-prompt N", lists.prompts, 0,
                   "Prompt tokens (default: 512)");
  declare_integers(line, "-n, -ntg, --n-gen N", lists.generated, 0,
                   "Generated tokens (default: 128)");
  line.on_value(
      "-pg P,N",
      [&lists](const std::string& text) {
        const std::vector<int> counts = parse_integer_list(text);
        require(counts.size() == 2, "expected two counts, as 512,128");
        for (const int count : counts) {
          require(count >= 0 && count <= most_bench_tokens, "{} is out of range", count);
        }
        lists.combined.push_back({.prompt = counts[0], .generated = counts[1]});
      },
      "A prompt and its reply, timed together");
  declare_integers(line, "-d, --n-depth N", lists.depths, 0, "Tokens already in the context");
  declare_integers(line, "-npl, --parallel N", lists.sequences, 1,
                   "Sequences at once; each reply then follows its prompt");
}

void declare_setups(CommandLine& line, SetupLists& lists) {
  line.heading("Setups (likewise)");
  declare_integers(line, "-b, --batch-size N", lists.batches, 1, "A limit on -ub (default: 2048)");
  declare_integers(line, "-ub, --ubatch-size N", lists.micro_batches, 1,
                   "The most tokens in one step (default: 512)");
  declare_integers(line, "-t, --threads N", lists.threads, 1, "CPU threads (default: all cores)");
  declare_integers(line, "-ngl, --n-gpu-layers N", lists.gpu_layers, -1,
                   "Layers on GPUs (default: -1, those that fit)");
  declare_integers(line, "-ncmoe, --n-cpu-moe N", lists.cpu_expert_layers, 0,
                   "First layers whose routed experts are on the CPU");
  declare_list(line, "-dev, --device NAME", lists.devices,
               "auto, cpu, cpu:avx2, cuda0, cuda0/cuda1...");
  declare_list(line, "-ts, --tensor-split N/N...", lists.shares,
               "Each device's share of the layers");
  declare_list(line, "-ot, --override-tensor PATTERN=DEVICE;...", lists.tensor_places,
               "Places of tensors");
  declare_list(line, "-ctk, --cache-type-k TYPE", lists.key_types, "How keys are stored");
  declare_list(line, "-ctv, --cache-type-v TYPE", lists.value_types, "How values are stored");
  line.heading("");
  for (const char* spelling : {"-fa, --flash-attn X", "-mmp, --mmap X", "-lm, --load-mode X",
                               "-sm, --split-mode X", "--poll X", "--prio X", "-c, --ctx-size X"}) {
    line.on_value(
        spelling, [](const std::string&) {}, "");
  }
}

std::vector<int> or_default(const std::vector<int>& values, int fallback) {
  return values.empty() ? std::vector{fallback} : values;
}

std::vector<BenchTest> list_tests(const TestLists& lists) {
  const std::vector<int> prompts = or_default(lists.prompts, 512);
  const std::vector<int> replies = or_default(lists.generated, 128);
  std::vector<BenchTest> tests;
  for (const int depth : or_default(lists.depths, 0)) {
    for (const int sequences : or_default(lists.sequences, 1)) {
      for (const int prompt : prompts) tests.push_back({prompt, 0, depth, sequences});
      // llama-batched-bench generates after the prompt, and llama-bench in an empty context.
      for (const int prompt : lists.sequences.empty() ? std::vector{0} : prompts) {
        for (const int reply : replies) tests.push_back({0, reply, depth + prompt, sequences});
      }
      for (const BenchTest& both : lists.combined) {
        tests.push_back({both.prompt, both.generated, depth, sequences});
      }
    }
  }
  std::erase_if(tests, [](const BenchTest& test) { return test.timed_tokens() == 0; });
  return tests;
}

/// Makes one setup for each value from each setup so far.
template <class T, class Set>
void vary(BenchSettings& settings, const char* field, const std::vector<T>& values, Set set) {
  if (values.empty()) return;
  if (field != nullptr) settings.varied_fields.emplace_back(field);
  std::vector<BenchSetup> setups;
  for (const BenchSetup& setup : settings.setups) {
    for (const T& value : values) set(setups.emplace_back(setup), value);
  }
  settings.setups = std::move(setups);
}

void list_setups(const SetupLists& lists, BenchSettings& settings) {
  settings.setups.emplace_back();
  vary(settings, "devices", lists.devices, [](auto& setup, auto& name) {
    setup.device.name = name;
    std::replace(setup.device.name.begin(), setup.device.name.end(), '/', ',');
  });
  vary(settings, "tensor_split", lists.shares,
       [](auto& setup, auto& text) { parse_shares(text, setup.device.placement); });
  vary(settings, "tensor_buft_overrides", lists.tensor_places,
       [](auto& setup, auto& text) { parse_tensor_places(text, ';', setup.device.placement); });
  vary(settings, "n_cpu_moe", lists.cpu_expert_layers,
       [](auto& setup, int count) { setup.device.placement.cpu_expert_layers = count; });
  vary(settings, "n_gpu_layers", lists.gpu_layers,
       [](auto& setup, int count) { setup.device.placement.gpu_layers = count; });
  vary(settings, "n_batch", lists.batches, [](auto& setup, int count) { setup.batch = count; });
  vary(settings, "n_ubatch", lists.micro_batches,
       [](auto& setup, int count) { setup.micro_batch = count; });
  vary(settings, "type_k", lists.key_types, [](auto& setup, auto type) { setup.key_type = type; });
  vary(settings, "type_v", lists.value_types,
       [](auto& setup, auto type) { setup.value_type = type; });
  vary(settings, nullptr, lists.threads,
       [](auto& setup, int count) { setup.device.placement.threads = count; });
}

}  // namespace

std::vector<int> parse_integer_list(const std::string& text) {
  std::vector<int> values;
  for (const std::string& part : split_list(text)) append_range(part, values);
  require(!values.empty(), "expected a list of integers");
  return values;
}

BenchSettings read_bench_settings(CommandLine& line) {
  BenchSettings settings;
  TestLists tests;
  SetupLists setups;
  line.heading("Models");
  line.positionals("MODEL", settings.models, "GGUF files, Hugging Face folders or hub names");
  declare_list(line, "-m, -hf, --model, --hf-repo MODEL", settings.models, "The same, as a list");
  settings.loading.declare_loading(line);
  declare_tests(line, tests);
  declare_setups(line, setups);
  line.on_value(
      "--memory-limit SIZE",
      [&](const std::string& text) { settings.memory_limit = parse_memory_size(text); },
      "The most of the main memory, as 600M or 8G");
  line.on_value(
      "--gpu-memory-limit SIZE",
      [&](const std::string& text) { settings.gpu_memory_limit = parse_memory_size(text); },
      "The same for each GPU");
  line.heading("Method and output");
  line.option("-r, --repetitions N", settings.measure.repetitions, "Of each test (default: 5)");
  line.flag("--no-warmup", settings.measure.warm_up, "Skip the untimed first run", false);
  line.option("--delay SECONDS", settings.delay_seconds, "A pause before each test");
  line.option("--candidates N", settings.measure.candidates,
              "Ask the device for only this many logits, as sampling with top-k does");
  line.flag("--profile", settings.measure.profile, "Time by operation, on standard error");
  line.flag("--arithmetic", settings.measures_arithmetic,
            "Give a prompt's share of the CPU's 8-bit arithmetic");
  line.flag("--progress", settings.show_progress, "Name each test as it starts");
  line.option("-o, --output FORMAT", settings.format, "md (default), csv, json, jsonl or sql");
  line.option("-oe, --output-err FORMAT", settings.error_format, "A second one, on standard error");
  line.parse();

  require(!settings.models.empty(), "no model was named: give one with -m");
  require(settings.measure.repetitions >= 1, "-r must be at least 1");
  require(settings.measure.candidates >= 0, "--candidates cannot be negative");
  settings.tests = list_tests(tests);
  require(!settings.tests.empty(), "there is nothing to time: -p and -n are both 0");
  list_setups(setups, settings);
  return settings;
}

}  // namespace myna
