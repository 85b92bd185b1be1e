# libgpuwhy needs only the C library. Its agent, in src/cli/agent/, is part of the command.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
include(GNUInstallDirs)
file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set(symbols ${CMAKE_CURRENT_LIST_DIR}/gpuwhy.map)

add_library(libgpuwhy SHARED api/ask.c api/link.c api/report.c
            base/base.c base/message.c base/spawn.c model/metric.c)
# The soname changes only if a symbol is ever taken away.
set_target_properties(libgpuwhy PROPERTIES
  OUTPUT_NAME gpuwhy EXPORT_NAME gpuwhy VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${symbols})
target_include_directories(libgpuwhy PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(libgpuwhy PRIVATE
  GPUWHY_VERSION="${PROJECT_VERSION}" GW_BIN_FROM_LIB="${bin_from_lib}")
target_link_options(libgpuwhy PRIVATE "LINKER:--version-script=${symbols},--no-undefined-version")
target_link_libraries(libgpuwhy PRIVATE ${CMAKE_DL_LIBS} m)
add_dependencies(libgpuwhy gpuwhy)

target_include_directories(gpuwhy PRIVATE ${PROJECT_SOURCE_DIR}/include)

if(GPUWHY_TESTS)
  file(GLOB clients CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c
       ${PROJECT_SOURCE_DIR}/tests/api/*.c)
  foreach(source ${clients})
    get_filename_component(name ${source} NAME_WE)
    add_executable(api-${name} ${source})
    target_link_libraries(api-${name} PRIVATE libgpuwhy Threads::Threads ${CMAKE_DL_LIBS} m)
    set_target_properties(api-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endforeach()
endif()
