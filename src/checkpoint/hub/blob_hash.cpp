#include "checkpoint/hub/blob_hash.h"

#include <openssl/evp.h>

#include <array>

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

BlobHash::BlobHash(std::string expected, uint64_t size)
    : expected_(std::move(expected)), context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const bool is_git = expected_.size() == git_hash_digits;
  if (!context_ ||
      !EVP_DigestInit_ex(context_.get(), is_git ? EVP_sha1() : EVP_sha256(), nullptr)) {
    fail(ErrorKind::System, "OpenSSL cannot compute hashes");
  }
  if (is_git) add(fmt::format("blob {}{}", size, '\0'));
}

void BlobHash::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

bool BlobHash::matches() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
  std::string digits;
  for (unsigned i = 0; i < size; ++i) digits += fmt::format("{:02x}", digest[i]);
  return digits == expected_;
}

}  // namespace myna::hub
