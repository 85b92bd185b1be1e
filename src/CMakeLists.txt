# Everything below cli/ is the library: it never prints, exits its host or handles signals.
file(GLOB core_sources CONFIGURE_DEPENDS
     base/*.c model/*.c nvml/*.c cuda/*.c proc/*.c sched/*.c store/*.c identity/*.c diagnose/*.c
     sampler/*.c import/*.c import/*/*.c report/*.c
     node/*.c doctor/*.c smi/*.c clocks/*.c)
add_library(gpuwhy-core STATIC ${core_sources})
target_include_directories(gpuwhy-core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(gpuwhy-core PUBLIC GPUWHY_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpuwhy-core PUBLIC dep::jansson dep::sqlite3 dep::z dep::expat Threads::Threads
                      ${CMAKE_DL_LIBS} m)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(gpuwhy ${cli_sources} ${GPUWHY_EXTRA_SOURCES})
target_link_libraries(gpuwhy PRIVATE gpuwhy-core)
set_target_properties(gpuwhy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(top/top.cmake OPTIONAL)

# `explain --finding` prints the docs page itself.
set(manual ${PROJECT_SOURCE_DIR}/docs/findings.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} manual_hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," manual_bytes "${manual_hex}")
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/findings.md.inc CONTENT "${manual_bytes}\n")
target_include_directories(gpuwhy PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
