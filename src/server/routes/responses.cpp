// Answers in the items and events of OpenAI's Responses API.
#include "server/job_fields.h"
#include "server/prepare.h"
#include "server/routes/responses_input.h"
#include "server/routes/routes.h"
#include "server/run.h"

namespace myna::server::openai {
namespace {

Object response_usage(const Reply& reply) {
  const Timings& timings = reply.finish.timings;
  return {{"input_tokens", timings.prompt_tokens},
          {"input_tokens_details",
           Object{{"cached_tokens", timings.cached_tokens}, {"cache_write_tokens", 0}}},
          {"output_tokens", timings.generated_tokens},
          {"output_tokens_details", Object{{"reasoning_tokens", reply.reasoning_tokens}}},
          {"total_tokens", timings.prompt_tokens + timings.generated_tokens}};
}

Object text_part(Part::Kind kind, const std::string& text) {
  if (kind == Part::Kind::Reasoning) return {{"type", "reasoning_text"}, {"text", text}};
  return {{"type", "output_text"}, {"text", text}, {"annotations", List()}, {"logprobs", List()}};
}

std::string custom_input(const std::string& arguments) {
  const Field input = Field::parse(arguments_object(arguments).text(), "arguments")["input"];
  return input.is_text() ? input.text() : "";
}

/// Builds the output one item at a time, and sends the events on the way if there is a stream.
class ResponseWriter {
 public:
  ResponseWriter(Call& call, const ResponseRequest& request)
      : call_(call), request_(request), stores_(call.body["store"].boolean_or(true)) {
    const Field& body = call.body;
    head_ = {{"id", random_id("resp_")},
             {"object", "response"},
             {"created_at", unix_time()},
             {"model", call.model().name()},
             {"instructions", body["instructions"]},
             {"parallel_tool_calls", request.conversation.tool_choice.parallel},
             {"tool_choice", body["tool_choice"] ? Value(body["tool_choice"]) : Value("auto")},
             {"tools", body["tools"] ? Value(body["tools"]) : Value(List())},
             {"metadata", body["metadata"]},
             {"previous_response_id", body["previous_response_id"]},
             {"store", stores_}};
  }

  void announce(std::string_view event) { send(event, {{"response", response("in_progress")}}); }

  void add(const Delta& delta) {
    if (delta.opens_part) {
      close_item("completed");
      open_item(delta.part);
    }
    part_->text += delta.text;
    // A custom tool's input is inside JSON until the call ends.
    if (delta.text.empty() || origin_.is_custom) return;
    send(text_event() + ".delta", text_place().add("delta", delta.text));
  }

  Object finish(const Reply& reply) {
    const std::string status = reply.is_cut_short() ? "incomplete" : "completed";
    close_item(status);
    Object result = response(status).add("usage", response_usage(reply));
    result.add("completed_at", unix_time()).add("timings", reply.timings());
    if (reply.is_cut_short())
      result.add("incomplete_details", Object{{"reason", "max_output_tokens"}});
    if (stores_) store_response(call_, request_, result);
    send(status, {{"response", result}});
    return result;
  }

  void fail(const Failure& failure) {
    const Object error{{"code", failure.overflow ? "context_length_exceeded" : "server_error"},
                       {"message", failure.message}};
    send("failed", {{"response", response("failed").add("error", error)}});
  }

 private:
  void open_item(const Part& part) {
    part_ = part;
    part_->text.clear();
    const bool is_call = part.kind == Part::Kind::Call;
    const auto known = request_.origins.find(part.call_name);
    origin_ =
        is_call && known != request_.origins.end() ? known->second : ToolOrigin{part.call_name};
    item_id_ = random_id(is_call ? "fc_" : part.kind == Part::Kind::Text ? "msg_" : "rs_");
    send("output_item.added", {{"output_index", index_}, {"item", item("in_progress", {})}});
    if (!is_call) send("content_part.added", place().add("part", text_part(part.kind, "")));
  }

  void close_item(const std::string& status) {
    if (!part_) return;
    const Object content = text_part(part_->kind, part_->text);
    if (origin_.is_custom) {
      part_->text = custom_input(part_->text);
      send(text_event() + ".delta", text_place().add("delta", part_->text));
    }
    Object done = text_place().add(text_key(), part_->text);
    if (part_->kind == Part::Kind::Call) done.add("name", origin_.name);
    send(text_event() + ".done", done);
    if (part_->kind != Part::Kind::Call) send("content_part.done", place().add("part", content));
    const Object finished = item(status, List::of(content));
    send("output_item.done", {{"output_index", index_++}, {"item", finished}});
    output_.add(finished);
    part_.reset();
  }

  Object item(const std::string& status, const List& content) const {
    Object object{{"id", item_id_}, {"status", status}};
    if (part_->kind == Part::Kind::Text) {
      return object.add_all({{"type", "message"}, {"role", "assistant"}, {"content", content}});
    }
    if (part_->kind == Part::Kind::Reasoning) {
      return object.add_all({{"type", "reasoning"}, {"summary", List()}, {"content", content}});
    }
    if (!origin_.space.empty()) object.add("namespace", origin_.space);
    return object.add_all({{"type", origin_.is_custom ? "custom_tool_call" : "function_call"},
                           {"call_id", part_->call_id},
                           {"name", origin_.name},
                           {text_key(), part_->text}});
  }

  std::string text_event() const {
    if (part_->kind == Part::Kind::Text) return "output_text";
    if (part_->kind == Part::Kind::Reasoning) return "reasoning_text";
    return origin_.is_custom ? "custom_tool_call_input" : "function_call_arguments";
  }

  const char* text_key() const {
    if (part_->kind != Part::Kind::Call) return "text";
    return origin_.is_custom ? "input" : "arguments";
  }

  Object place() const {
    Object object{{"item_id", item_id_}, {"output_index", index_}};
    if (part_->kind != Part::Kind::Call) object.add("content_index", 0);
    return object;
  }

  Object text_place() const {
    return part_->kind == Part::Kind::Text ? place().add("logprobs", List()) : place();
  }

  Object response(std::string_view status) const {
    return Object(head_).add("status", status).add("output", output_);
  }

  void send(std::string_view event, Object data) {
    if (!call_.exchange.is_streaming()) return;
    call_.send_typed_event("response." + std::string(event), data.add("sequence_number", sent_++));
  }

  Call& call_;
  const ResponseRequest& request_;
  const bool stores_;
  Object head_;
  List output_;
  int index_ = 0;
  int sent_ = 0;

  // The open item.
  std::optional<Part> part_;
  ToolOrigin origin_;
  std::string item_id_;
};

}  // namespace

void respond(Call& call) {
  const ResponseRequest request = read_response_request(call);
  Job job = read_job(call, call.body, {"max_output_tokens"});
  prepare_chat(call, request.conversation, job);
  const bool streams = call.body["stream"].boolean_or(false);
  ResponseWriter writer(call, request);
  const auto on_step = [&](const Reply& /*reply*/, const Step& step) {
    for (const Delta& delta : step.deltas) writer.add(delta);
  };
  const Listener listener{.on_step = on_step,
                          .keep_alive = [&] { writer.announce("in_progress"); }};
  try {
    Run run(call, job);
    if (!streams) return call.reply(writer.finish(run.follow(listener).front()));
    call.begin_events();
    writer.announce("created");
    writer.announce("in_progress");
    writer.finish(run.follow(listener).front());
  } catch (const std::exception& error) {
    const Failure failure(error);
    // Codex compacts its history only when it reads of an overflow inside a stream.
    if (streams && failure.overflow && !call.exchange.is_streaming()) {
      call.begin_events();
      writer.announce("created");
    }
    writer.fail(failure);
    throw;
  }
}

void count_response_tokens(Call& call) {
  const MarkedText prompt = render_prompt(call, read_response_request(call).conversation);
  call.reply(Object{{"object", "response.input_tokens"},
                    {"input_tokens", encode_prompt(call, prompt).size()}});
}

}  // namespace myna::server::openai
