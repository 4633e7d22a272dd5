// The mean and spread of a series of measurements.
#pragma once

#include <cmath>
#include <cstdint>

namespace myna {

/// Welford's method, which stays accurate where the spread is small beside the mean.
class RunningMean {
 public:
  void add(double value) {
    const double before = value - mean_;
    mean_ += before / static_cast<double>(++count_);
    squares_ += before * (value - mean_);
  }

  int64_t count() const { return count_; }
  double mean() const { return mean_; }
  /// The sample standard deviation.
  double deviation() const { return count_ > 1 ? std::sqrt(squares_ / (count_ - 1)) : 0; }
  /// The standard error of the mean.
  double error() const { return count_ > 1 ? deviation() / std::sqrt(count_) : 0; }

 private:
  int64_t count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace myna
