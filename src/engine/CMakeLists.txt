myna_layer(engine LINKS myna_model)

add_executable(bench_sampling EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/sampling.cpp)
target_link_libraries(bench_sampling PRIVATE myna_engine)
