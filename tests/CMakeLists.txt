dependency(cmocka cmocka.h libcmocka-dev)
find_program(BATS bats)
if(NOT BATS)
  message(FATAL_ERROR "bats is missing; `make deps` installs it.")
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} unit/scene.c)
  target_link_libraries(${name} PRIVATE gpuwhy-core dep::cmocka)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_executable(write-job merge/write_job.c merge/made_job.c)
target_link_libraries(write-job PRIVATE gpuwhy-core)
target_sources(test_merge PRIVATE merge/made_job.c)

# Every report that a command test looks at is held against the schema afterwards.
set(reports ${CMAKE_CURRENT_BINARY_DIR}/reports)
add_test(NAME empty_reports COMMAND sh -c "rm -rf \"$0\" && mkdir \"$0\"" ${reports})
add_test(NAME schema COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/schema/validate ${reports})
set_tests_properties(empty_reports PROPERTIES FIXTURES_SETUP reports)
set_tests_properties(schema PROPERTIES FIXTURES_CLEANUP reports SKIP_RETURN_CODE 77)

file(GLOB command_tests CONFIGURE_DEPENDS cli/*.bats)
foreach(source ${command_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME ${name} COMMAND ${BATS} --tap --print-output-on-failure ${source})
  # A file with a skipped case is shown as skipped, unless another case failed.
  set_tests_properties(${name} PROPERTIES TIMEOUT 240 FIXTURES_REQUIRED reports
                       ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};REPORTS=${reports}"
                       SKIP_REGULAR_EXPRESSION "^1[.][.][0-9]+\n(ok [^\n]*\n)*ok [^\n]*# skip[^\n]*\n(ok [^\n]*\n)*$")
endforeach()
# These run dozens of jobs at once, which is all that a small machine can time well.
set_tests_properties(stories placement causes PROPERTIES RUN_SERIAL TRUE)
