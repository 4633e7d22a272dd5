#include "cli/engine_flags.h"

#include <cctype>
#include <limits>

#include "base/log.h"
#include "base/text_file.h"
#include "cli/sizes.h"
#include "engine/placement/device_list.h"
#include "engine/ranks/ranks.h"
#include "engine/working_memory.h"
#include "model/weights/separate_head.h"

namespace myna {
namespace {

constexpr const char* chatml_template =
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

int parse_at_least(const std::string& text, int least) {
  const int value = parse_as<int>(text);
  require(value >= least, "expected at least {}, not {}", least, value);
  return value;
}

void declare_cache_flags(CommandLine& line, EngineOptions& options) {
  line.heading("Prefix cache");
  line.on_value(
          "-cram, --cache-ram MIB",
          [&options](const std::string& text) {
            const int mebibytes = parse_at_least(text, -1);
            options.prefix_cache_bytes =
                mebibytes < 0 ? std::numeric_limits<size_t>::max() : size_t(mebibytes) << 20;
          },
          "The most state kept for later requests; 0 for none, -1 for no limit (default: 8192)")
      .env("LLAMA_ARG_CACHE_RAM");
  line.on_value(
          "-ctxcp, --ctx-checkpoints, --swa-checkpoints N",
          [&options](const std::string& text) { options.max_snapshots = parse_at_least(text, 0); },
          fmt::format("Copies of recurrent state that are kept (default: {})",
                      options.max_snapshots))
      .env("LLAMA_ARG_CTX_CHECKPOINTS");
  line.on_value(
          "-cms, --checkpoint-min-step N",
          [&options](const std::string& text) {
            options.snapshot_spacing = std::max(parse_at_least(text, 0), 1);
          },
          "Tokens between those inside a prompt (default: 64 on the CPU, and a step on a GPU)")
      .env("LLAMA_ARG_CHECKPOINT_MIN_SPACING_NT");
  line.on_value(
      "--cache-dir DIR", [&options](const std::string& text) { options.cache_folder = text; },
      "Also save it in this folder, so that it survives a restart");
  line.on_value(
      "--cache-dir-size SIZE",
      [&options](const std::string& text) { options.cache_folder_bytes = parse_memory_size(text); },
      fmt::format("The most that the folder holds (default: {}G)",
                  options.cache_folder_bytes >> 30));
}

void declare_template_flags(CommandLine& line, std::string& chat_template) {
  line.on_value(
          "--chat-template TEXT",
          [&chat_template](const std::string& text) {
            chat_template = text == "chatml" ? chatml_template : text;
            require(chat_template.find('{') != std::string::npos, "expected Jinja text or chatml");
          },
          "A Jinja template, or chatml, in place of the model's own")
      .env("LLAMA_ARG_CHAT_TEMPLATE");
  line.on_value(
          "--chat-template-file FILE",
          [&chat_template](const std::string& path) {
            chat_template = read_text_file(path);
            require(!chat_template.empty(), "{} is empty", path);
          },
          "The same, from a file")
      .env("LLAMA_ARG_CHAT_TEMPLATE_FILE");
}

/// llama.cpp's tuning flags, none of which changes a result.
void declare_ignored_flags(CommandLine& line) {
  line.heading("");
  const auto ignore = [](const std::string&) {};
  for (const char* spelling :
       {"-fa, --flash-attn [on|off|auto|1|0]", "-tb, --threads-batch N", "-fitt, --fit-target MIB",
        "-fitc, --fit-ctx N", "-lm, --load-mode MODE", "--cache-reuse N", "--poll N", "--prio N",
        "-dt, --defrag-thold N"}) {
    line.on_value(spelling, ignore, "");
  }
  for (const char* spelling : {"--jinja", "-kvu, --kv-unified", "--swa-full", "--mmap", "--no-mmap",
                               "--mlock", "--warmup", "--no-warmup", "-cb, --cont-batching"}) {
    line.on_flag(
        spelling, [] {}, "");
  }
}

}  // namespace

void parse_value(const std::string& text, TensorType& type) {
  const auto named = tensor_type_named(text);
  require(named.has_value(), "expected f32, f16, bf16, q8_0 or q4_0, not \"{}\"", text);
  type = *named;
}

void EngineFlags::declare(CommandLine& line) {
  device.declare(line);
  line.heading("Engine");
  line.on_value(
          "-c, --ctx-size N",
          [this](const std::string& text) { options.context_length = parse_at_least(text, 0); },
          "Tokens of context, shared by all sequences (default: the model's, within free memory)")
      .env("LLAMA_ARG_CTX_SIZE");
  line.on_value(
          "-np, --parallel N",
          [this](const std::string& text) {
            if (parse_as<int>(text) != -1) options.max_sequences = parse_at_least(text, 1);
          },
          fmt::format("Sequences that run at once (default: {})", options.max_sequences))
      .env("LLAMA_ARG_N_PARALLEL");
  line.on_value(
          "-ub, --ubatch-size N",
          [this](const std::string& text) { options.batch_tokens = parse_at_least(text, 1); },
          fmt::format("The most tokens in one step (default: {})", options.batch_tokens))
      .env("LLAMA_ARG_UBATCH");
  line.on_value(
          "-b, --batch-size N",
          [this](const std::string& text) { batch_limit = parse_at_least(text, 1); },
          "An upper limit on -ub, and a step on several devices (default: 2048)")
      .env("LLAMA_ARG_BATCH");
  line.option("-ctk, --cache-type-k TYPE", options.key_type,
              "How keys are stored: f32, f16 (default), bf16, q8_0 or q4_0")
      .env("LLAMA_ARG_CACHE_TYPE_K");
  line.option("-ctv, --cache-type-v TYPE", options.value_type, "The same for values")
      .env("LLAMA_ARG_CACHE_TYPE_V");
  line.on_value(
      "--memory-limit SIZE",
      [this](const std::string& text) { options.memory_limit = parse_memory_size(text); },
      "The most of the main memory that the model takes, as 600M or 8G");
  line.on_value(
      "--gpu-memory-limit SIZE",
      [this](const std::string& text) { options.gpu_memory_limit = parse_memory_size(text); },
      "The same for each GPU; what does not fit goes to the CPU");
  declare_template_flags(line, chat_template);
  declare_cache_flags(line, options);
  speculation.declare(line, options.speculation);
  declare_ignored_flags(line);
}

EngineOptions EngineFlags::engine_options() const {
  EngineOptions result = options;
  result.batch_tokens = std::min(options.batch_tokens, batch_limit.value_or(options.batch_tokens));
  return result;
}

bool EngineFlags::lead_ranks(const ModelFlags& model) {
  std::unique_ptr<RankLink> link = device.splits ? join_mpi_job() : nullptr;
  if (!link) return true;
  PlacementOptions& placement = device.placement;
  require(
      device.name.find(',') == std::string::npos && placement.tensor_places.empty() &&
          placement.cpu_expert_layers == 0,
      "under mpirun each rank has one device, so -ot, --cpu-moe and a list of devices cannot be "
      "used: start a rank for each device");
  require(!model.name.empty(), "under mpirun, name one model with -m");
  if (placement.gpu_layers != 0) placement.gpu_layers = std::numeric_limits<int>::max();
  if (link->place().rank == 0) {
    ranks = std::make_shared<RankLeader>(std::move(link));
    return true;
  }
  EngineOptions unused;
  std::unique_ptr<Device> own = device.open(unused);
  // The ranks on one machine take its GPUs in turn.
  if (const int index = link->place().index_on_host;
      index > 0 && unused.placement.may_add_gpus && !is_host(*own)) {
    if (std::unique_ptr<Device> next = open_gpu_like(*own, index)) own = std::move(next);
  }
  const Program program = load(model).model.program;
  follow_rank_zero(*link, program, *own);
  return false;
}

std::unique_ptr<Device> EngineFlags::open_devices(const Model& model, EngineOptions& chosen) const {
  std::unique_ptr<Device> first = device.open(chosen);
  if (batch_limit) chosen.placement.pipeline_tokens = *batch_limit;
  if (ranks) {
    chosen.placement.more_devices = ranks->devices(model.program);
    chosen.placement.may_add_gpus = false;
  }
  return first;
}

LoadedModel EngineFlags::load(const ModelFlags& model) const {
  LoadOptions loading{model.options, chat_template, template_limits};
  const std::optional<Checkpoint> head = speculation.separate_head(model);
  require(!head || options.speculation.own_head,
          "{} holds only a multi-token-prediction head: add --spec-type draft-mtp",
          speculation.model);
  loading.model.drafts = options.speculation.own_head && !head;
  loading.model.context_length = options.context_length;
  LoadedModel loaded = load_model_files(model.locate(), loading);
  if (head) {
    loaded.model = load_with_head(open_checkpoint(loaded.path, model.options.weights.reading),
                                  *head, loading.model);
  }
  return loaded;
}

std::unique_ptr<Engine> EngineFlags::start(const ModelFlags& model) const {
  LoadedModel loaded = load(model);
  EngineOptions chosen = engine_options();
  const std::unique_ptr<Device> opened = open_devices(loaded.model, chosen);
  log(LogLevel::Debug, "device: {}", opened->description());
  chosen.speculation.draft_model = speculation.load(model, options.context_length);
  auto engine = std::make_unique<Engine>(std::move(loaded), *opened, chosen);
  log(LogLevel::Info, "on {}: {} MiB of weights, a context of {} tokens, up to {} MiB of state",
      opened->name(), weight_totals(engine->loaded().model.program).bytes >> 20,
      engine->context_length(), engine->counters().state_bytes_total >> 20);
  return engine;
}

}  // namespace myna
