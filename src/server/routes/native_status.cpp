// What the server says of itself: health, properties, adapters and metrics.
#include "server/job_fields.h"
#include "server/routes/routes.h"
#include "server/traffic.h"

namespace myna::server::native {
namespace {

struct Metric {
  const char* name;  ///< Those that end in _total are counters, and the others gauges.
  const char* help;
  double (*value)(const EngineCounters&);
};

template <auto member>
double counter(const EngineCounters& counters) {
  return static_cast<double>(counters.*member);
}

template <auto tokens, auto seconds>
double rate(const EngineCounters& counters) {
  return counters.*seconds > 0 ? counter<tokens>(counters) / counters.*seconds : 0;
}

using Counters = EngineCounters;

/// The names under "llamacpp:" are the ones that existing dashboards read.
constexpr Metric metric_table[] = {
    {"llamacpp:prompt_tokens_total", "Prompt tokens computed", counter<&Counters::prompt_tokens>},
    {"llamacpp:prompt_seconds_total", "Time spent on prompts", counter<&Counters::prompt_seconds>},
    {"llamacpp:prompt_tokens_seconds", "Prompt tokens a second, since the load",
     rate<&Counters::prompt_tokens, &Counters::prompt_seconds>},
    {"llamacpp:tokens_predicted_total", "Tokens generated", counter<&Counters::generated_tokens>},
    {"llamacpp:tokens_predicted_seconds_total", "Time spent generating",
     counter<&Counters::generation_seconds>},
    {"llamacpp:predicted_tokens_seconds", "Generated tokens a second, since the load",
     rate<&Counters::generated_tokens, &Counters::generation_seconds>},
    {"llamacpp:n_decode_total", "Steps of the engine", counter<&Counters::steps>},
    {"llamacpp:requests_processing", "Running requests", counter<&Counters::running_requests>},
    {"llamacpp:requests_deferred", "Requests that are queued, preempted or paused",
     counter<&Counters::waiting_requests>},
    {"llamacpp:spec_decode_num_drafts_total", "Drafts checked", counter<&Counters::drafts>},
    {"llamacpp:spec_decode_num_draft_tokens_total", "Tokens drafted",
     counter<&Counters::drafted_tokens>},
    {"llamacpp:spec_decode_num_accepted_tokens_total", "Drafted tokens that were kept",
     counter<&Counters::accepted_draft_tokens>},
    {"myna:requests_finished_total", "Requests that ended, for any reason",
     counter<&Counters::finished_requests>},
    {"myna:requests_failed_total", "Requests that failed", counter<&Counters::failed_requests>},
    {"myna:preemptions_total", "Times that a request gave up its state to another",
     counter<&Counters::preemptions>},
    {"myna:cached_tokens_total", "Prompt tokens taken from the prefix cache",
     counter<&Counters::cached_tokens>},
    {"myna:draft_tokens_total", "Tokens drafted", counter<&Counters::drafted_tokens>},
    {"myna:draft_tokens_accepted_total", "Drafted tokens that were kept",
     counter<&Counters::accepted_draft_tokens>},
    {"myna:state_in_use_bytes", "State held by running requests",
     counter<&Counters::state_bytes_in_use>},
    {"myna:state_cached_bytes", "State held only by the prefix cache",
     counter<&Counters::state_bytes_cached>},
    {"myna:state_capacity_bytes", "Room for state", counter<&Counters::state_bytes_total>},
    {"myna:step_in_progress_seconds", "Age of the step under way",
     counter<&Counters::step_in_progress_seconds>},
};

std::string label_text(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text;
}

}  // namespace

void health(Call& call) {
  for (const ModelPool::Status& status : call.models.list()) {
    if (!status.model) continue;
    try {
      status.model->check_files();
    } catch (const Error& error) {
      throw http::Refusal(503, error.what());
    }
    const double seconds = status.model->engine().counters().step_in_progress_seconds;
    if (seconds <= call.settings.stall_seconds) continue;
    throw http::Refusal(
        503, fmt::format("{} has stalled: one step has run for {:.1f} s (--stall-timeout is {})",
                         status.model->name(), seconds, call.settings.stall_seconds));
  }
  call.reply(Object{{"status", "ok"}});
}

void properties(Call& call) {
  const ServedModel& model = call.model();
  const auto& tokenizer = model.engine().loaded().tokenizer;
  const SpecialTokens special = tokenizer ? tokenizer->special_tokens() : SpecialTokens();
  const Object defaults{{"n_ctx", model.engine().context_length()},
                        {"params", describe_settings(model.defaults().request)}};
  call.reply(Object{{"default_generation_settings", defaults},
                    {"total_slots", model.engine().options().max_sequences},
                    {"model_alias", model.name()},
                    {"model_path", model.engine().loaded().path.string()},
                    {"chat_template", model.template_source().value_or("")},
                    {"bos_token", model.token_name(special.begin)},
                    {"eos_token", model.token_name(special.end)},
                    {"modalities", Object{{"vision", false}, {"audio", false}}},
                    {"endpoint_slots", call.settings.slots},
                    {"endpoint_metrics", true},
                    {"endpoint_props", false},
                    {"webui", call.settings.web_page},
                    {"build_info", "myna " + call.settings.version},
                    {"is_sleeping", false}});
}

void list_adapters(Call& call) {
  List list;
  int id = 0;
  for (const ServingOptions::Adapter& adapter : call.model().adapters()) {
    list.add(Object{{"id", id++}, {"path", adapter.path}, {"scale", adapter.scale}});
  }
  call.reply(list);
}

void metrics(Call& call) {
  const std::vector<ModelPool::Status> statuses = call.models.list();
  std::vector<std::pair<std::string, EngineCounters>> readings;
  for (const ModelPool::Status& status : statuses) {
    if (!status.model) continue;
    const std::string label = "{model=\"" + label_text(status.model->name()) + "\"}";
    readings.emplace_back(statuses.size() > 1 ? label : "", status.model->engine().counters());
  }
  std::string text = call.traffic.prometheus_text();
  for (const Metric& metric : metric_table) {
    const char* type = std::string_view(metric.name).ends_with("_total") ? "counter" : "gauge";
    text += metric_heading(metric.name, metric.help, type);
    for (const auto& [label, counters] : readings) {
      text += fmt::format("{}{} {}\n", metric.name, label, metric.value(counters));
    }
  }
  call.exchange.respond({.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = text});
}

}  // namespace myna::server::native
