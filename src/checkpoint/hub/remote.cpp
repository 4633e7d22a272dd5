#include "checkpoint/hub/remote.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "checkpoint/file_names.h"
#include "checkpoint/hub/blob_hash.h"
#include "checkpoint/hub/environment.h"
#include "checkpoint/hub/partial_blob.h"

namespace myna::hub {
namespace {

using namespace std::chrono_literals;

constexpr int query_retries = 3;
/// In a row, without getting further into the file.
constexpr int download_retries = 10;
constexpr size_t max_query_bytes = 64 << 20;
constexpr int max_listing_pages = 1000;

std::string failure_text(const HttpReply& reply) {
  if (!reply.transport_error.empty()) return reply.transport_error;
  return fmt::format("HTTP {}{}{}", reply.status, reply.error_message.empty() ? "" : ": ",
                     reply.error_message);
}

void pause_before_retry(const HttpReply& reply, int failures) {
  const auto asked = std::clamp<std::chrono::seconds>(reply.retry_after, 0s, 300s);
  std::this_thread::sleep_for(
      std::max<std::chrono::milliseconds>(asked, 125ms * (1 << std::min(failures, 6))));
}

std::string text_member(const Json& object, const char* key) {
  const auto member = object.find(key);
  return member != object.end() && member->is_string() ? member->get<std::string>() : "";
}

void add_listed_files(const Json& page, Revision& revision) {
  require(page.is_array(), "the hub's list of files is not a JSON array");
  for (const Json& entry : page) {
    if (text_member(entry, "type") == "directory") continue;
    const Json& blob = entry.contains("lfs") && entry["lfs"].is_object() ? entry["lfs"] : entry;
    const Json& sized = blob.contains("size") ? blob : entry;
    RemoteFile file{text_member(entry, "path"), text_member(blob, "oid")};
    if (!stays_inside_folder(file.path) || !sized.contains("size") ||
        !sized["size"].is_number_unsigned()) {
      log(LogLevel::Warning, "ignoring the hub's file \"{}\": its path or size is not valid",
          file.path);
      continue;
    }
    file.size = sized["size"];
    if (!is_hash(file.hash)) file.hash.clear();
    revision.files[file.path] = file;
  }
}

/// Only the route is taken from the link, so that the token stays with the endpoint.
std::string next_page_route(std::string_view link) {
  const size_t end = link.rfind('>', link.find("rel=\"next\""));
  const size_t begin = link.find("/api/", link.rfind('<', end));
  const bool has_next = link.find("rel=\"next\"") != link.npos && end != link.npos && begin < end;
  return has_next ? std::string(link.substr(begin, end - begin)) : "";
}

}  // namespace

Remote::Remote(std::string repository, const HubOptions& options)
    : repository_(std::move(repository)),
      endpoint_(endpoint()),
      token_(access_token(options.token)),
      on_progress_(options.on_progress) {}

void Remote::fail_with(const HttpReply& reply, std::string_view subject) const {
  const std::string cause = failure_text(reply);
  if (reply.error_code == "GatedRepo") {
    fail("{} is gated: accept its terms at {}/{} and set HF_TOKEN ({})", repository_, endpoint_,
         repository_, cause);
  }
  if (reply.status == 401 || reply.status == 403 || reply.status == 404) {
    fail(ErrorKind::NotFound, "{} was not found on the hub, or {} ({})", subject,
         token_.empty() ? "is private and needs HF_TOKEN" : "the token gives no access to it",
         cause);
  }
  fail(ErrorKind::System, "cannot download {} from {}: {}", subject, endpoint_, cause);
}

HttpReply Remote::query(const std::string& route, Patience patience, std::string& body) {
  HttpRequest request{.url = endpoint_ + route,
                      .token = token_,
                      .time_limit = patience == Patience::Little ? 3s : 0s};
  request.on_body = [&](int /*status*/, std::string_view piece) {
    body += piece;
    require(body.size() <= max_query_bytes, "the hub's reply passes the limit of {} bytes",
            max_query_bytes);
  };
  for (int failures = 1;; ++failures) {
    body.clear();
    HttpReply reply = client_.get(request);
    if (!reply.worth_retrying || patience == Patience::Little || failures > query_retries)
      return reply;
    pause_before_retry(reply, failures);
  }
}

std::string Remote::main_commit(Patience patience) {
  const std::string route = "/api/models/" + repository_;
  std::string body;
  const HttpReply reply = query(route + "/revision/main", patience, body);
  if (reply.succeeded()) return text_member(parse_json(body, "the hub's reply"), "sha");
  // Some mirrors know only the other route.
  if (reply.status == 404 && query(route + "/refs", patience, body).succeeded()) {
    const Json refs = parse_json(body, "the hub's reply");
    for (const Json& branch : refs.contains("branches") ? refs["branches"] : Json()) {
      if (text_member(branch, "name") == "main") return text_member(branch, "targetCommit");
    }
  }
  fail_with(reply, repository_);
}

Revision Remote::main_revision(Patience patience) {
  Revision revision{main_commit(patience)};
  require(is_hash(revision.commit), "the hub gave no valid commit for {}", repository_);
  const auto listing_of = [&](std::string_view name) {
    return fmt::format("/api/models/{}/tree/{}?recursive=true", repository_, name);
  };
  std::string route = listing_of(revision.commit);
  for (int page = 0; !route.empty(); ++page) {
    require(page < max_listing_pages, "the list of files of {} passes the limit of {} pages",
            repository_, max_listing_pages);
    std::string body;
    HttpReply reply = query(route, patience, body);
    // Some mirrors list only the branch. Should it have moved on, the files' hashes will show that.
    if (page == 0 && reply.status == 404) reply = query(listing_of("main"), patience, body);
    if (!reply.succeeded()) fail_with(reply, repository_);
    add_listed_files(parse_json(body, "the hub's list of files"), revision);
    route = next_page_route(reply.link);
  }
  return revision;
}

void Remote::download(const std::string& commit, const RemoteFile& file,
                      const std::filesystem::path& target) {
  const std::string subject = repository_ + "/" + file.path;
  PartialBlob blob(target, file.hash, file.size);
  // Each attempt starts from this address, since the signed one that it leads to expires.
  HttpRequest request{.url = fmt::format("{}/{}/resolve/{}/{}", endpoint_, repository_, commit,
                                         encode_url_path(file.path)),
                      .token = token_};
  request.on_body = [&](int status, std::string_view piece) {
    // A server that ignores the range sends the file from its start.
    if (std::exchange(request.first_byte, 0) != 0 && status != 206) blob.restart();
    require(piece.size() <= blob.missing_bytes(), "the hub sent more than the {} bytes of {}",
            file.size, subject);
    blob.append(piece);
    if (on_progress_) on_progress_({file.path, blob.size(), file.size});
  };
  uint64_t furthest = blob.size();
  for (int failures = 0, wrong_copies = 0;;) {
    request.first_byte = blob.size();
    HttpReply reply = blob.missing_bytes() ? client_.get(request) : HttpReply{};
    if (blob.missing_bytes() == 0) {
      if (blob.commit_if_right()) return;
      require(++wrong_copies < 2, "{} arrived damaged twice: its hash is not {}", subject,
              file.hash);
      continue;
    }
    if (reply.succeeded())
      reply = {.transport_error = "the file ended early", .worth_retrying = true};
    failures = blob.size() > furthest ? 1 : failures + 1;
    furthest = std::max(furthest, blob.size());
    if (!reply.worth_retrying || failures > download_retries) fail_with(reply, subject);
    log(LogLevel::Warning, "{}: {}; trying again", subject, failure_text(reply));
    pause_before_retry(reply, failures);
  }
}

}  // namespace myna::hub
