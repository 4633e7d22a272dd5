#include "checkpoint/digest.h"

#include <openssl/evp.h>

#include "base/error.h"

namespace myna {
namespace {

void check_digest_call(bool succeeded) {
  if (!succeeded) fail(ErrorKind::System, "OpenSSL cannot compute hashes");
}

}  // namespace

Digest::Digest(Kind kind) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const EVP_MD* method = kind == Kind::Sha1 ? EVP_sha1() : EVP_sha256();
  check_digest_call(context_ && EVP_DigestInit_ex(context_.get(), method, nullptr) == 1);
}

Digest::Digest(const Digest& other) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check_digest_call(context_ && EVP_MD_CTX_copy_ex(context_.get(), other.context_.get()) == 1);
}

Digest& Digest::add_bytes(std::span<const std::byte> bytes) {
  check_digest_call(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Digest& Digest::add_text(std::string_view text) {
  return add_integer(std::ssize(text)).add_bytes(std::as_bytes(std::span(text)));
}

Digest::Value Digest::value() const {
  Value value{};
  const Digest ending = *this;
  auto* bytes = reinterpret_cast<unsigned char*>(value.data());
  check_digest_call(EVP_DigestFinal_ex(ending.context_.get(), bytes, nullptr) == 1);
  return value;
}

std::string Digest::name(size_t digits) const {
  std::string text;
  for (const std::byte byte : value()) text += fmt::format("{:02x}", std::to_integer<int>(byte));
  return text.substr(0, digits);
}

}  // namespace myna
