#include "model/decisions/questions.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace myna::decisions {
namespace {

constexpr std::array<std::string_view, 3> question_types = {"choice", "score", "noul"};
constexpr size_t most_questions = 1024, most_choices = 255, most_levels = 10, most_images = 8;
constexpr int deepest_nesting = 128;

/// JSON's null for a key that is absent.
const Json& field(const Json& object, std::string_view key) {
  static const Json absent;
  const auto found = object.find(key);
  return found != object.end() ? *found : absent;
}

bool nests_deeper(const Json& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::any_of(value.begin(), value.end(), [&](const Json& item) {
           return nests_deeper(item, levels - 1);
         });
}

bool holds_media(const Json& state) {
  const Json& messages = state.is_array() ? state : field(state, "messages");
  return std::any_of(messages.begin(), messages.end(), [](const Json& message) {
    const Json& parts = field(message, "content");
    return parts.is_array() && std::any_of(parts.begin(), parts.end(), [](const Json& part) {
             return field(part, "type") == "image_url" || field(part, "type") == "input_audio";
           });
  });
}

void refuse_media(const Json& request) {
  require(field(request, "videos").empty(), "videos are not supported");
  for (const char* name : {"images", "files", "assets"}) {
    const Json& media = field(request, name);
    require(media.is_null() || media.is_structured(), "{} must be a list", name);
    require(media.size() <= most_images, "{} may have at most {} items", name, most_images);
    if (!media.empty()) fail(ErrorKind::Unsupported, "{}: myna reads only text", name);
  }
  if (holds_media(field(request, "state"))) {
    fail(ErrorKind::Unsupported, "state has an image or a sound, and myna reads only text");
  }
}

std::vector<Question::Option> read_options(Question::Type type, const Json& criteria) {
  std::vector<Question::Option> options;
  if (type == Question::Type::Choice) {
    require(criteria.is_object() && !criteria.empty() && criteria.size() <= most_choices,
            "criteria must be an object of 1 to {} options", most_choices);
    for (auto item = criteria.begin(); item != criteria.end(); ++item) {
      options.push_back({item.key(), &*item});
    }
  } else if (type == Question::Type::Score) {
    require(criteria.is_array() && criteria.size() >= 2 && criteria.size() <= most_levels,
            "criteria must be an array of 2 to {} levels", most_levels);
    for (const Json& level : criteria) options.push_back({std::to_string(options.size()), &level});
  } else {
    require(criteria.is_null() || criteria.is_object(),
            R"(criteria must be an object that describes "true" or "false")");
    options = {{"false", &field(criteria, "false")}, {"true", &field(criteria, "true")}};
  }
  return options;
}

Question read_question(const std::string& id, const Json& given) {
  require(given.is_object(), "must be an object");
  const Json& name = field(given, "type");
  const auto* type = std::find(question_types.begin(), question_types.end(),
                               name.is_string() ? name.get<std::string>() : "");
  require(type != question_types.end(), "type must be choice, score or noul");
  Question question{.id = id, .type = static_cast<Question::Type>(type - question_types.begin())};
  const Json& instructions = field(given, "instructions");
  // NOLINTNEXTLINE(readability-container-size-empty): a JSON string is never `empty`.
  if (!instructions.empty() && instructions != "") question.instructions = &instructions;
  question.options = read_options(question.type, field(given, "criteria"));
  return question;
}

void add_score(const Question& question, std::span<const double> shares, size_t mode,
               Json& answer) {
  const auto count = static_cast<double>(shares.size());
  double mean = 0, spread = 0, uniform_spread = 0;
  for (size_t i = 0; i < shares.size(); ++i) {
    const auto level = static_cast<double>(i);
    mean += level * shares[i];
    spread += shares[i] * std::abs(level - static_cast<double>(mode));
    uniform_spread += std::abs(level - (count - 1) / 2) / count;
  }
  answer["score"] = mean;
  for (const Question::Option& option : question.options) {
    answer["legend"][option.key] = *option.description;
  }
  answer["confidence"] = std::max(0.0, 1 - spread / uniform_spread);
}

Json make_answer(const Question& question, const Distribution& distribution) {
  const auto& [keys, shares] = distribution;
  const auto is_finite = [](double share) { return std::isfinite(share); };
  if (keys.size() != question.options.size() || shares.size() != keys.size() ||
      !std::all_of(shares.begin(), shares.end(), is_finite)) {
    fail(ErrorKind::Internal, "questions.{}: the model did not give each option a finite score",
         question.id);
  }
  Json answer;
  answer["type"] = type_name(question.type);
  if (question.type == Question::Type::Noul) {
    answer["noul"] = shares[keys[0] == "true" ? 0 : 1];
    return answer;
  }
  const size_t mode = std::max_element(shares.begin(), shares.end()) - shares.begin();
  if (question.type == Question::Type::Choice) {
    const double uniform = 1 / static_cast<double>(shares.size());
    answer["choice"] = keys[mode];
    answer["confidence"] =
        shares.size() == 1 ? 1 : std::max(0.0, (shares[mode] - uniform) / (1 - uniform));
  } else {
    add_score(question, shares, mode, answer);
  }
  for (size_t i = 0; i < keys.size(); ++i) answer["probabilities"][keys[i]] = shares[i];
  return answer;
}

}  // namespace

std::string_view type_name(Question::Type type) {
  return question_types.at(static_cast<size_t>(type));
}

Questions read_questions(const Json& request) {
  require(request.is_object(), "a request must be a JSON object");
  require(!nests_deeper(request, deepest_nesting), "the request nests deeper than {} levels",
          deepest_nesting);
  Questions questions{.state = &field(request, "state")};
  require(!questions.state->is_null(), "state is required");
  const Json& given = field(request, "questions");
  require(given.is_object() && !given.empty() && given.size() <= most_questions,
          "questions must be an object of 1 to {} questions", most_questions);
  for (auto item = given.begin(); item != given.end(); ++item) {
    try {
      questions.list.push_back(read_question(item.key(), *item));
    } catch (const Error& error) {
      fail("questions.{}: {}", item.key(), error.what());
    }
  }
  refuse_media(request);
  return questions;
}

Json make_answers(std::span<const Question> questions,
                  std::span<const Distribution> distributions) {
  if (distributions.size() != questions.size()) {
    fail(ErrorKind::Internal, "the model gave {} answers to {} questions", distributions.size(),
         questions.size());
  }
  Json answers;
  for (size_t i = 0; i < questions.size(); ++i) {
    answers[questions[i].id] = make_answer(questions[i], distributions[i]);
  }
  return answers;
}

}  // namespace myna::decisions
