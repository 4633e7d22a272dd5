#include "text/grammar/schema/formats.h"

#include <fmt/core.h>

namespace myna::grammar {
namespace {

std::string date_pattern() {
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  return R"(((?!0000)\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30))"
         R"(|(0[13578]|1[02])-31)|(\d\d)" +
         fourth + "|" + fourth + "00)-02-29)";
}

std::string time_pattern() {
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  return minute + R"(:[0-5]\d(\.\d{1,9})?(Z|[-+])" + minute + ")";
}

std::string duration_pattern() {
  const std::string time = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  return R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)()" + time + ")?|" + time + R"(|\d+W))";
}

std::string ipv4_pattern() {
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  return "(" + octet + R"(\.){3})" + octet;
}

std::string ipv6_pattern() {
  const std::string group = "[0-9a-fA-F]{1,4}";
  const auto up_to = [&](int groups) {
    return groups == 0 ? "" : fmt::format("({0}(:{0}){{0,{1}}})?", group, groups - 1);
  };
  std::string pattern = fmt::format("({0}:){{7}}{0}|::ffff:{1}", group, ipv4_pattern());
  for (int before = 0; before <= 7; ++before) {
    pattern += "|" + up_to(before) + "::" + up_to(7 - before);
  }
  return pattern;
}

std::string uri_pattern() {
  const auto made_of = [](std::string_view more) {
    return fmt::format(R"(([-\w.~!$&'()*+,;={}]|%[0-9a-fA-F]{{2}}))", more);
  };
  return fmt::format(
      R"([a-zA-Z][-a-zA-Z0-9+.]*:(//({1}*@)?({0}*|\[({5})\])(:\d*)?(/{3}*)?|/?({2}{3}*)?))"
      R"((\?{4}*)?(#{4}*)?)",
      made_of(""), made_of(":"), made_of(":@"), made_of(":@/"), made_of(":@/?"), ipv6_pattern());
}

}  // namespace

std::optional<std::string> format_pattern(std::string_view format) {
  const std::string label = "[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?";
  const std::string domain = "[a-zA-Z0-9]+(-+[a-zA-Z0-9]+)*";
  const std::string atom = R"([-\w!#$%&'*+/=?^`{|}~]+)";
  if (format == "date") return date_pattern();
  if (format == "time") return time_pattern();
  if (format == "date-time") return date_pattern() + "T" + time_pattern();
  if (format == "duration") return duration_pattern();
  if (format == "uuid") return "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
  if (format == "ipv4") return ipv4_pattern();
  if (format == "ipv6") return ipv6_pattern();
  if (format == "hostname") return R"((?=.{1,253}$))" + label + R"((\.)" + label + ")*";
  if (format == "email") return fmt::format(R"({0}(\.{0})*@{1}(\.{1})+)", atom, domain);
  if (format == "uri") return uri_pattern();
  return {};
}

}  // namespace myna::grammar
