file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(myna_api SHARED ${sources})
add_library(myna::myna ALIAS myna_api)
target_include_directories(myna_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(myna_api PRIVATE myna_engine)
target_compile_definitions(myna_api PRIVATE MYNA_VERSION="${PROJECT_VERSION}")
target_link_options(myna_api PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The interface only ever grows, so the number in the library's name stays.
set_target_properties(myna_api PROPERTIES OUTPUT_NAME myna EXPORT_NAME myna SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
