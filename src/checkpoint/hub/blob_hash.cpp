#include "checkpoint/hub/blob_hash.h"

#include "base/error.h"

namespace myna::hub {
namespace {

constexpr size_t git_hash_digits = 40;
constexpr size_t sha256_digits = 64;

}  // namespace

bool is_hash(std::string_view text) {
  return (text.size() == git_hash_digits || text.size() == sha256_digits) &&
         text.find_first_not_of("0123456789abcdef") == text.npos;
}

Digest begin_blob_hash(std::string_view expected, uint64_t size) {
  if (expected.size() != git_hash_digits) return Digest();
  const std::string header = fmt::format("blob {}{}", size, '\0');
  return Digest(Digest::Kind::Sha1).add_bytes(std::as_bytes(std::span(header)));
}

}  // namespace myna::hub
