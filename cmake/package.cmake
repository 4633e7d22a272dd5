# The Debian package that `cpack` makes of what install.cmake lays out.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The myna authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs language models on your own hardware")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "myna reads GGUF files and Hugging Face checkpoints as they are, and serves\nthe APIs of OpenAI, Anthropic, Ollama and llama-server.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
include(CPack)
