add_executable(gpuwhy-workload
  main.c options.c catalogue.c gpu.c kernels.c pace.c waits.c leftovers.c
  trainings.c train.c plan.c loaders.c storage.c limits.c ranks.c)
target_link_libraries(gpuwhy-workload PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
