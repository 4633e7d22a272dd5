// One repository on the hub. Nothing that it sends is used in a path unchecked.
#pragma once

#include <map>

#include "checkpoint/hub.h"
#include "checkpoint/hub/http.h"

namespace myna::hub {

struct RemoteFile {
  std::string path;
  std::string hash;  ///< Empty where the hub hides it, as it does in a gated repository.
  uint64_t size = 0;
};

struct Revision {
  std::string commit;
  std::map<std::string, RemoteFile> files;
};

class Remote {
 public:
  /// Little patience suits a caller that has a cached copy to fall back on.
  enum class Patience { Little, Full };

  Remote(std::string repository, const HubOptions& options);

  Revision main_revision(Patience patience);

  /// Resumes and retries. `target` appears only once the file has its right size and hash.
  void download(const std::string& commit, const RemoteFile& file,
                const std::filesystem::path& target);

 private:
  std::string main_commit(Patience patience);
  HttpReply query(const std::string& route, Patience patience, std::string& body);
  [[noreturn]] void fail_with(const HttpReply& reply, std::string_view subject) const;

  std::string repository_;
  std::string endpoint_;
  std::string token_;
  std::function<void(const DownloadProgress&)> on_progress_;
  HttpClient client_;
};

}  // namespace myna::hub
