#include "backends/selftest/expert_devices.h"

#include "backends/experts/cpu_experts.h"
#include "backends/experts/drive_share.h"

namespace myna::selftest {
namespace {

class CachingDevice final : public Device {
 public:
  CachingDevice(std::unique_ptr<Device> device, ExpertHome home, double share)
      : device_(std::move(device)), cpu_(open_device("cpu")), home_(home), share_(share) {}

  std::string name() const override { return device_->name(); }
  std::string description() const override { return device_->description(); }
  size_t free_memory() const override { return device_->free_memory(); }
  double measure_bandwidth() override { return device_->measure_bandwidth(); }

  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    if (home_ == ExpertHome::Drive) {
      PlanOptions on_drive = options;
      on_drive.drive_cache_bytes = drive_buffer_bytes + share_of(drive_share(program).expert_bytes);
      return device_->compile(program, on_drive);
    }
    const size_t bytes = cpu_experts_memory(program, *device_).expert_bytes_on_gpu;
    if (bytes == 0) return device_->compile(program, options);
    return compile_with_cpu_experts(program, options, *device_, *cpu_,
                                    {share_of(bytes), home_ == ExpertHome::Cpu, 2});
  }

 private:
  size_t share_of(size_t bytes) const {
    return static_cast<size_t>(share_ * static_cast<double>(bytes));
  }

  std::unique_ptr<Device> device_, cpu_;
  ExpertHome home_;
  double share_;
};

}  // namespace

std::unique_ptr<Device> with_cached_experts(std::unique_ptr<Device> device, ExpertHome home,
                                            double share) {
  return std::make_unique<CachingDevice>(std::move(device), home, share);
}

}  // namespace myna::selftest
