# Each NAME.cpp here is the libFuzzer target fuzz_NAME:
#
#   CXX=clang++ cmake -S . -B build/fuzz -DMYNA_FUZZ=ON
#   cmake --build build/fuzz --target fuzz_jinja && build/fuzz/fuzz_jinja -max_total_time=60
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE myna_text)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
