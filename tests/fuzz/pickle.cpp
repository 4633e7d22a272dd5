// The reader of PyTorch files. Small ones from torch.save, in both forms, make good seeds.
#include "fuzz/open_as_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return myna::testing::open_as_file("pytorch_model.bin", data, size);
}
