# A project of its own, which uses an installed myna.
cmake_minimum_required(VERSION 3.16)
project(chat LANGUAGES C)

find_package(myna 0.1 REQUIRED)
add_executable(chat chat.c)
target_link_libraries(chat PRIVATE myna::myna)
