# A driver is loaded into programs that have no sanitizer runtime, such as Python, so the two
# libraries are never instrumented. They fill lists with memcpy, which ASan checks in its host.
function(driver_library target name prefix)
  add_library(${target} SHARED node/state.c node/load.c node/use.c ${ARGN})
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(GENERATE OUTPUT ${exports} CONTENT "{ global: ${prefix}*; local: *; };\n")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1)
  target_include_directories(${target} PRIVATE .)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all
    "LINKER:--version-script=${exports},-Bsymbolic,-z,nodelete,-z,defs")
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

driver_library(sim-nvml nvidia-ml nvml
  nvml/library.c nvml/missing.c nvml/identity.c nvml/readings.c nvml/processes.c
  nvml/gpm.c nvml/samples.c nvml/link.c nvml/events.c nvml/video.c nvml/cooling.c)
driver_library(sim-cuda cuda cu
  cuda/library.c cuda/visible.c cuda/device.c cuda/context.c cuda/memory.c cuda/kernel.c
  cuda/copy.c cuda/queue.c)

add_executable(with-node
  launcher/main.c launcher/keys.c launcher/parse_node.c launcher/parse_gpu.c
  launcher/parse_health.c launcher/share.c)
target_include_directories(with-node PRIVATE .)
target_link_libraries(with-node PRIVATE dep::jansson Threads::Threads)
add_dependencies(with-node sim-nvml sim-cuda)

file(GLOB nodes CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} nodes/*.json)
foreach(node ${nodes})
  configure_file(${node} ${node} COPYONLY)
endforeach()
