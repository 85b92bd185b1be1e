# What an install holds. It has no absolute path, so it can be moved; packaging/ relies on that.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_custom_target(shipped)
add_dependencies(shipped gpuwhy libgpuwhy)
install(TARGETS gpuwhy)
install(TARGETS libgpuwhy EXPORT gpuwhy)
install(FILES include/gpuwhy.h TYPE INCLUDE)
if(TARGET gpuwhy-trace)
  add_dependencies(shipped gpuwhy-trace)
  # The command looks in ../lib/gpuwhy, whatever the system calls its library folder.
  install(TARGETS gpuwhy-trace DESTINATION lib/gpuwhy)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/gpuwhy)
install(EXPORT gpuwhy NAMESPACE gpuwhy:: FILE gpuwhy-config.cmake DESTINATION ${package})
write_basic_package_version_file(gpuwhy-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gpuwhy-config-version.cmake DESTINATION ${package})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/gpuwhy.pc.in gpuwhy.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpuwhy.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The build has the command write its man pages and completions there.
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ TYPE DATA)
install(FILES docs/report.schema.json docs/fleet.schema.json
        DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuwhy)
install(DIRECTORY deploy/ DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuwhy USE_SOURCE_PERMISSIONS
        PATTERN *.test.yml EXCLUDE)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
