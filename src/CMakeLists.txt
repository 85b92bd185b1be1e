# Everything below cli/ is the library: it never prints, exits its host or handles signals.
file(GLOB core_sources CONFIGURE_DEPENDS
     base/*.c model/*.c nvml/*.c cuda/*.c proc/*.c sched/*.c store/*.c identity/*.c diagnose/*.c
     redact/*.c sampler/*.c import/*.c import/*/*.c report/*.c
     node/*.c doctor/*.c smi/*.c clocks/*.c html/*.c merge/*.c)
add_library(gpuwhy-core STATIC ${core_sources})
target_include_directories(gpuwhy-core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(gpuwhy-core PUBLIC GPUWHY_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpuwhy-core PUBLIC dep::jansson dep::sqlite3 dep::z dep::expat Threads::Threads
                      ${CMAKE_DL_LIBS} m)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c cli/*/*.c)
add_executable(gpuwhy ${cli_sources} ${GPUWHY_EXTRA_SOURCES})
target_link_libraries(gpuwhy PRIVATE gpuwhy-core)
# Binding a symbol late would page the loader and the symbol tables back into each process.
target_link_options(gpuwhy PRIVATE "LINKER:-z,now")
set_target_properties(gpuwhy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(${PROJECT_SOURCE_DIR}/cmake/row_path.cmake)
include(top/top.cmake)
include(exporter/exporter.cmake)
include(prometheus/prometheus.cmake)
include(api/api.cmake)

# `explain --finding` prints the docs page itself.
embed(gpuwhy ${PROJECT_SOURCE_DIR}/docs/findings.md)
file(GLOB page_assets CONFIGURE_DEPENDS html/*.css html/*.js)
foreach(asset ${page_assets})
  embed(gpuwhy-core ${asset})
endforeach()

set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET gpuwhy POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E make_directory
          ${share}/man/man1 ${share}/bash-completion/completions ${share}/zsh/site-functions
  COMMAND gpuwhy shell --man ${share}/man/man1 --completion bash
          > ${share}/bash-completion/completions/gpuwhy
  COMMAND gpuwhy shell --completion zsh > ${share}/zsh/site-functions/_gpuwhy)

# For bench/week and bench/soak.
add_executable(long-run EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/long-run.c)
target_link_libraries(long-run PRIVATE gpuwhy-core)
