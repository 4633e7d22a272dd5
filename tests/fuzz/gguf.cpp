// The GGUF reader. Small files from the gguf package make good seeds.
#include "fuzz/open_as_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return myna::testing::open_as_file("model.gguf", data, size);
}
