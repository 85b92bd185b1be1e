# A row of a log, or a sample of a recording, passes through all of these files. Optimised together
# they take about a tenth less time. They are linked into one plain object, so that no other link
# pays for link-time optimisation.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 9
   AND CMAKE_BUILD_TYPE MATCHES "^Rel" AND NOT GPUWHY_SANITIZE)
  set(row_path import/clock.c import/columns.c import/feed.c import/lines.c import/log/csv.c
               import/plain.c import/row.c import/source.c import/table.c
               model/activity.c model/effort.c model/gpu.c model/host.c model/idleness.c
               model/timeline.c store/resume.c store/stream.c store/tick.c)
  # The C library copies a few hundred bytes faster than the string instructions that GCC would use.
  set(row_options -O3 -flto -fno-semantic-interposition -fno-builtin-memcpy --param=max-inline-insns-auto=400
                  --param=inline-unit-growth=200 --param=large-stack-frame=100000)
  list(TRANSFORM row_path PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  get_target_property(rest gpuwhy-core SOURCES)
  list(REMOVE_ITEM rest ${row_path})
  set_target_properties(gpuwhy-core PROPERTIES SOURCES "${rest};row-path.o")

  add_library(gpuwhy-row-path OBJECT ${row_path})
  target_link_libraries(gpuwhy-row-path PRIVATE dep::jansson dep::z)
  target_compile_options(gpuwhy-row-path PRIVATE ${row_options})
  target_compile_definitions(gpuwhy-row-path PRIVATE $<TARGET_PROPERTY:gpuwhy-core,COMPILE_DEFINITIONS>)
  target_include_directories(gpuwhy-row-path PRIVATE $<TARGET_PROPERTY:gpuwhy-core,INCLUDE_DIRECTORIES>)
  add_custom_command(OUTPUT row-path.o COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -fPIC -g ${row_options}
            -flto-partition=one -flinker-output=nolto-rel $<TARGET_OBJECTS:gpuwhy-row-path> -o row-path.o
    DEPENDS gpuwhy-row-path $<TARGET_OBJECTS:gpuwhy-row-path>)
endif()
