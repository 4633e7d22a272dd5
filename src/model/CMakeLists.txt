# Lua built as C++ raises its errors as exceptions, so they run the destructors of our frames.
pkg_check_modules(LUA REQUIRED IMPORTED_TARGET GLOBAL lua5.4-c++)
myna_layer(model LINKS myna_text myna_backends PkgConfig::LUA)
myna_embed(myna_model built_in_architectures ${PROJECT_SOURCE_DIR}/architectures *.lua)
myna_embed(myna_model runtime_modules ${CMAKE_CURRENT_SOURCE_DIR}/runtime *.lua)
myna_embed(myna_model built_in_evidence ${PROJECT_SOURCE_DIR}/architectures *.tsv evidence/*.json)
