// Where the entries of an uncompressed zip archive lie. Zip libraries hand out copies and keep the
// offsets to themselves, and weights must be used in place.
#pragma once

#include <map>
#include <span>
#include <string_view>

namespace myna::torch {

using NamedBytes = std::map<std::string_view, std::span<const std::byte>>;

NamedBytes zip_entries(std::span<const std::byte> archive);

}  // namespace myna::torch
