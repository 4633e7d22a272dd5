find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
myna_layer(base LINKS fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json Threads::Threads
                      ${CMAKE_DL_LIBS})
