# The library that --trace loads into the job. Its host has no sanitizer runtime, so it is never
# instrumented; the unit tests run the code that it shares with gpuwhy under the sanitizers.
include(${PROJECT_SOURCE_DIR}/cmake/cupti.cmake)
if(NOT TARGET dep::cupti)
  return()
endif()
set_target_properties(dep::cupti PROPERTIES IMPORTED_GLOBAL TRUE)

set(src ${PROJECT_SOURCE_DIR}/src)
add_library(gpuwhy-trace MODULE inject.c library.c records.c collector.c post.c profilers.c
  ${src}/base/base.c ${src}/model/trace_sweep.c ${src}/model/trace_kernels.c)
set_target_properties(gpuwhy-trace PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(gpuwhy-trace PRIVATE ${src})
target_compile_options(gpuwhy-trace PRIVATE -fno-sanitize=all)
target_link_options(gpuwhy-trace PRIVATE -fno-sanitize=all "LINKER:-z,nodelete,-z,defs")
target_link_libraries(gpuwhy-trace PRIVATE dep::cupti Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(trace-records EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/trace-records.c
  records.c collector.c post.c)
target_include_directories(trace-records PRIVATE .)
target_link_libraries(trace-records PRIVATE gpuwhy-core dep::cupti)
