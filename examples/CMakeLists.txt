# Against an installed gpuwhy: cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.16)
project(gpuwhy-examples LANGUAGES C CXX)

find_package(gpuwhy 0.1 REQUIRED)

add_executable(my_gpus my_gpus.c)
target_link_libraries(my_gpus PRIVATE gpuwhy::gpuwhy)

add_executable(harness harness.cpp)
target_link_libraries(harness PRIVATE gpuwhy::gpuwhy)
