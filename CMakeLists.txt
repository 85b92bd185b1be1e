cmake_minimum_required(VERSION 3.16)
project(gpuwhy VERSION 0.1.0 LANGUAGES C)

option(GPUWHY_WERROR "Treat compiler warnings as errors" OFF)
option(GPUWHY_SANITIZE "Build with ASan and UBSan" OFF)
option(GPUWHY_TESTS "Build the tests (needs cmocka and bats)" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The loader's ordinary search decides which driver is found, so no binary carries a path.
set(CMAKE_SKIP_RPATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat-security -Wno-format-truncation)
if(GPUWHY_WERROR)
  add_compile_options(-Werror)
endif()
if(GPUWHY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
include(cmake/dependencies.cmake)

foreach(part src sim workloads)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
if(GPUWHY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
