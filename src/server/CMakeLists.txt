find_package(Boost 1.81 REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
myna_layer(server LINKS myna_engine Boost::headers PkgConfig::ZSTD)
# Kept apart in a unity build, so that the rest of the layer is not compiled with Asio's headers.
set_source_files_properties(http/server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
myna_embed(myna_server web_files ${PROJECT_SOURCE_DIR}/web *.html *.css *.js)
myna_embed(myna_server api_schema_files ${CMAKE_CURRENT_SOURCE_DIR}/routes schemas.json)
