#include "server/routes/routes.h"

namespace myna::server {

std::span<const Route> all_routes() {
  using enum Dialect;
  constexpr bool is_public = true;
  // clang-format off
  static const Route routes[] = {
      {"POST", {"/v1/chat/completions", "/chat/completions"}, openai::chat, OpenAi,
       "Answer a conversation", "Chat"},
      {"POST", {"/v1/chat/completions/input_tokens", "/chat/completions/input_tokens"},
       openai::count_chat_tokens, OpenAi, "Count the tokens of a conversation", "Chat"},
      {"POST", {"/v1/completions"}, openai::complete, OpenAi,
       "Continue or score prompts", "Completion"},
      {"POST", {"/v1/responses", "/responses"}, openai::respond, Responses,
       "Answer a list of items", "Response"},
      {"POST", {"/v1/responses/input_tokens", "/responses/input_tokens"},
       openai::count_response_tokens, OpenAi, "Count the tokens of a list of items", "Response"},
      {"GET", {"/v1/responses/{id}"}, openai::show_response, OpenAi, "Fetch a stored response"},
      {"DELETE", {"/v1/responses/{id}"}, openai::delete_response, OpenAi,
       "Forget a stored response"},
      {"POST", {"/v1/embeddings"}, openai::embed, OpenAi, "Turn texts into vectors", "Embedding"},
      {"GET", {"/v1/models", "/models"}, openai::list_models, OpenAi,
       "List the models", "", is_public},
      {"GET", {"/v1/models/{model}"}, openai::show_model, OpenAi,
       "Describe a model", "", is_public},

      {"POST", {"/v1/messages"}, anthropic::create_message, Anthropic,
       "Answer a conversation", "Message"},
      {"POST", {"/v1/messages/count_tokens"}, anthropic::count_tokens, Anthropic,
       "Count the tokens of a conversation", "Message"},

      {"POST", {"/api/chat"}, ollama::chat, Ollama, "Answer a conversation", "OllamaChat"},
      {"POST", {"/api/generate"}, ollama::generate, Ollama, "Answer a prompt", "OllamaGenerate"},
      {"POST", {"/api/embed"}, ollama::embed, Ollama, "Turn texts into vectors", "Embedding"},
      {"POST", {"/api/embeddings"}, ollama::embed_one, Ollama,
       "Turn one text into a vector that is not normalised", "OllamaEmbedding"},
      {"POST", {"/api/pull"}, ollama::pull, Ollama,
       "Download a model from Hugging Face, and offer it", "OllamaPull"},
      {"POST", {"/api/show"}, ollama::show_model, Ollama, "Describe a model", "ModelName"},
      {"GET", {"/api/tags"}, ollama::list_models, Ollama, "List the models", "", is_public},
      {"GET", {"/api/ps"}, ollama::list_loaded_models, Ollama, "List the loaded models"},
      {"GET", {"/api/version"}, ollama::version, Ollama,
       "The version of Ollama's API that is served", "", is_public},

      {"POST", {"/completion", "/completions"}, native::complete, Native,
       "Continue prompts", "NativeCompletion"},
      {"POST", {"/infill"}, native::infill, Native,
       "Write the code between a prefix and a suffix", "Infill"},
      {"POST", {"/embedding", "/embeddings"}, native::embed, Native,
       "Turn texts into vectors, pooled or one for each token", "Embedding"},
      {"POST", {"/v1/rerank", "/v1/reranking", "/rerank", "/reranking"}, native::rerank, Native,
       "Order documents by how well they answer a query", "Rerank"},
      {"POST", {"/v1/systemone"}, native::decide, Native,
       "Answer typed questions about a state with probabilities", "Decision"},
      {"POST", {"/tokenize"}, native::tokenize, Native, "Turn text into tokens", "Tokenize"},
      {"POST", {"/detokenize"}, native::detokenize, Native, "Turn tokens into text", "Detokenize"},
      {"POST", {"/apply-template"}, openai::apply_template, Native,
       "Show the prompt that a conversation makes", "Chat"},
      {"POST", {"/models/load"}, native::load_model, Native, "Load a model", "ModelName"},
      {"POST", {"/models/unload"}, native::unload_model, Native, "Unload a model", "ModelName"},
      {"GET", {"/tokenizer_info"}, native::tokenizer_info, Native,
       "The special tokens and the chat template"},
      {"GET", {"/health", "/v1/health"}, native::health, Native,
       "200 when ready; 503 while loading or stalled", "", is_public},
      {"GET", {"/props"}, native::properties, Native, "The defaults and the context length"},
      {"GET", {"/slots"}, native::slots, Native, "How many places for requests are busy"},
      {"POST", {"/slots/{id}"}, native::act_on_slot, Native,
       "With ?action=save, restore or erase, act on the prefix cache", "SlotFile"},
      {"GET", {"/lora-adapters"}, native::list_adapters, Native,
       "The adapters that were merged into the model"},
      {"GET", {"/metrics"}, native::metrics, Native, "Counters for Prometheus"},
      {"GET", {"/openapi.json"}, native::openapi, Native, "This description", "", is_public},
      {"GET", {"/", "/web/{file}"}, native::web_file, Native, "The web page", "", is_public},
  };
  // clang-format on
  return routes;
}

}  // namespace myna::server
