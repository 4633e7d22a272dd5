#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace myna::vulkan {

/// The SPIR-V of shaders/NAME.comp, or nothing if there is no such shader.
std::span<const uint32_t> shader_code(std::string_view name);

}  // namespace myna::vulkan
