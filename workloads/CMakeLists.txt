add_executable(gpuwhy-workload main.c options.c catalogue.c gpu.c kernels.c pace.c waits.c)
target_link_libraries(gpuwhy-workload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
