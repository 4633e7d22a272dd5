pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
myna_layer(text LINKS myna_checkpoint PkgConfig::PCRE2 PkgConfig::UTF8PROC)
myna_embed(myna_text tokenizer_data_files ${CMAKE_CURRENT_SOURCE_DIR}/tokenizer *.json)
