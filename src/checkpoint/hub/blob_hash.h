// The hashes that name the hub's files: SHA-256 for large ones, else Git's object id.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace myna::hub {

/// True for the hexadecimal form of either hash, and so for a commit's id.
bool is_hash(std::string_view text);

class BlobHash {
 public:
  /// For a file of `size` bytes whose hash should be `expected`.
  BlobHash(std::string expected, uint64_t size);

  void add(std::string_view bytes);
  /// Ends the hashing.
  bool matches();

 private:
  std::string expected_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace myna::hub
