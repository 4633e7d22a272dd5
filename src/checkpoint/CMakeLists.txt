find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED)
myna_layer(checkpoint LINKS myna_formats CURL::libcurl OpenSSL::Crypto)
