// The safetensors reader, and the unpacking of quantized matrices. Small files make good seeds.
#include "fuzz/open_as_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return myna::testing::open_as_file("model.safetensors", data, size);
}
