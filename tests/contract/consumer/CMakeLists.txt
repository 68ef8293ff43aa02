# A user's project, built against an installed Vesta.
cmake_minimum_required(VERSION 3.22)
project(Consumer C)
find_package(Vesta REQUIRED)
add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE Vesta::vesta)
