// The tokenizer's routes, in llama-server's spelling and in lm-evaluation-harness's.
#include "server/job_fields.h"
#include "server/routes/openai_shapes.h"
#include "server/routes/routes.h"
#include "text/utf8.h"

namespace myna::server::native {

void tokenize(Call& call) {
  const Field& body = call.body;
  const EncodeOptions options{
      .add_special = body.any_of({"add_special", "add_special_tokens"}).boolean_or(false),
      .parse_special = body["parse_special"].boolean_or(true)};
  const auto tokens = read_tokens(body.any_of({"content", "prompt"}), call.model(), options);
  if (!body["with_pieces"].boolean_or(false)) return call.reply(Object{{"tokens", tokens}});

  List pieces;
  for (const Token token : tokens) {
    const std::string_view piece = call.model().tokenizer().piece(token);
    const bool is_text = utf8::valid_length(piece) == piece.size();
    pieces.add(Object{{"id", token},
                      {"piece", is_text ? Value(piece) : Value(openai::describe_bytes(piece))}});
  }
  call.reply(Object{{"tokens", pieces}});
}

void detokenize(Call& call) {
  std::vector<Token> tokens;
  for (const Field& id : call.body["tokens"].required()) {
    tokens.push_back(read_token(id, call.model()));
  }
  const std::string text = call.model().tokenizer().decode(tokens, true);
  call.reply(Object{{"content", text}, {"prompt", text}});
}

void tokenizer_info(Call& call) {
  const ServedModel& model = call.model();
  const SpecialTokens& special = model.tokenizer().special_tokens();
  call.reply(Object{{"bos_token", model.token_name(special.begin)},
                    {"eos_token", model.token_name(special.end)},
                    {"pad_token", model.token_name(special.padding)},
                    {"chat_template", model.template_source()}});
}

}  // namespace myna::server::native
