# The simulated CUPTI, which is built from the real headers and lies beside the simulated driver.
if(NOT TARGET dep::cupti)
  return()
endif()
add_library(sim-cupti SHARED cupti.c)
set(exports ${CMAKE_CURRENT_BINARY_DIR}/cupti.map)
file(GENERATE OUTPUT ${exports} CONTENT "{ global: cupti*; local: *; };\n")
# The oldest soname that gpuwhy takes, so that it suits every simulated driver.
set_target_properties(sim-cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 11
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_include_directories(sim-cupti PRIVATE ..)
target_compile_options(sim-cupti PRIVATE -fno-sanitize=all)
target_link_options(sim-cupti PRIVATE -fno-sanitize=all
  "LINKER:--version-script=${exports},-Bsymbolic,-z,nodelete,-z,defs")
target_link_libraries(sim-cupti PRIVATE dep::cupti Threads::Threads ${CMAKE_DL_LIBS})

# With a sealed GOT, which is the harder one to step in front of.
add_library(sim-profiler MODULE profiler.c)
set_target_properties(sim-profiler PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_compile_options(sim-profiler PRIVATE -fno-sanitize=all)
target_link_options(sim-profiler PRIVATE -fno-sanitize=all "LINKER:-z,relro,-z,now,-z,defs")
target_link_libraries(sim-profiler PRIVATE sim-cupti dep::cupti)
