find_package(CLI11 REQUIRED)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)
myna_layer(cli LINKS myna_server CLI11::CLI11 PkgConfig::LIBEDIT EXCLUDE "^main.cpp$")
myna_embed(myna_cli verify_scripts ${CMAKE_CURRENT_SOURCE_DIR}/verify *.py)
myna_embed(myna_cli registry_templates ${CMAKE_CURRENT_SOURCE_DIR}/registry *.lua)
# It runs once, and optimising it would double the time that it takes to compile.
set_source_files_properties(parse_arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(myna_cli PUBLIC MYNA_VERSION="${PROJECT_VERSION}")

add_executable(myna main.cpp)
target_link_libraries(myna PRIVATE myna_cli)
