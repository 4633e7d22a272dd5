// A Vulkan device as a Device, and the module's entry points.
#include <algorithm>
#include <chrono>

#include "backends/vulkan/commands.h"
#include "backends/vulkan/plan.h"
#include "backends/vulkan/stack_writer.h"
#include "base/error.h"

namespace myna::vulkan {
namespace {

class VulkanDevice final : public Device {
 public:
  explicit VulkanDevice(int index) : index_(index), gpu_(std::make_shared<Gpu>(index)) {}

  VkPhysicalDeviceType type() const { return gpu_->context.hardware().properties.deviceType; }

  std::string name() const override { return fmt::format("vulkan{}", index_); }

  std::string description() const override {
    const Hardware& hardware = gpu_->context.hardware();
    return fmt::format("{}, {}{}{}{}", hardware.properties.deviceName, hardware.driver,
                       hardware.matrices ? ", cooperative matrices" : "",
                       hardware.has_dot_products ? ", integer dot products" : "",
                       hardware.is_software() ? ", in software" : "");
  }

  size_t free_memory() const override { return gpu_->context.free_memory(); }

  double measure_bandwidth() override {
    constexpr int passes = 4;
    constexpr size_t group_bytes = size_t{256} * 8 * 16;
    const size_t wanted = size_t{type() == VK_PHYSICAL_DEVICE_TYPE_CPU ? 64U : 1024U} << 20;
    const size_t bytes = round_up(
        std::min({free_memory() / 4 + 1, wanted, gpu_->context.hardware().largest_allocation}),
        group_bytes);
    const Buffer buffer(gpu_->context, bytes, Buffer::Side::Device);
    const Step pass{
        {"read_memory", {}}, {.buffers = {buffer.start().address}}, bytes / group_bytes};
    Commands commands(gpu_->context);
    for (int i = 0; i < passes; ++i) {
      gpu_->pipelines.dispatch(commands.current(), pass);
      commands.shader_barrier();
    }
    commands.run();
    const auto start = std::chrono::steady_clock::now();
    commands.run();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    return passes * static_cast<double>(bytes) / taken.count();
  }

  size_t matrix_bytes(const Tensor& matrix) const override { return vulkan::matrix_bytes(matrix); }

  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    return make_plan(gpu_, program, options);
  }

 private:
  int index_;
  std::shared_ptr<Gpu> gpu_;
};

}  // namespace
}  // namespace myna::vulkan

extern "C" __attribute__((visibility("default"))) myna::Device* myna_open_device(int index) {
  return new myna::vulkan::VulkanDevice(index);
}

/// For "auto". An integrated device may be slower than its processor, and software always is.
extern "C" __attribute__((visibility("default"))) myna::Device* myna_open_card(int index) {
  auto device = std::make_unique<myna::vulkan::VulkanDevice>(index);
  if (device->type() != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) {
    myna::fail(myna::ErrorKind::Unsupported, "{} is not a graphics card", device->description());
  }
  return device.release();
}
