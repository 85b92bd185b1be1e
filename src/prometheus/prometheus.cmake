# libcurl is opened at run time, so only its headers are needed.
if(GPUWHY_PORTABLE)
  # They are copied, because their folder's parent also holds the host's newer glibc.
  execute_process(COMMAND cc -M -include curl/curl.h -x c /dev/null OUTPUT_VARIABLE found)
  string(REGEX MATCH "/[^ \n]*/curl/" found "${found}")
  if(found)
    file(COPY ${found} DESTINATION ${PROJECT_BINARY_DIR}/curl-headers/curl)
    set(DEP_curl_INCLUDE ${PROJECT_BINARY_DIR}/curl-headers CACHE PATH "")
  endif()
endif()
find_path(DEP_curl_INCLUDE curl/curl.h)
if(NOT DEP_curl_INCLUDE)
  message(FATAL_ERROR "curl/curl.h is missing. On Debian and Ubuntu it is in "
                      "libcurl4-openssl-dev; `make deps` installs everything.")
endif()

file(GLOB prometheus_sources CONFIGURE_DEPENDS
     ${CMAKE_CURRENT_LIST_DIR}/*.c ${CMAKE_CURRENT_LIST_DIR}/../fleet/*.c)
target_sources(gpuwhy PRIVATE ${prometheus_sources})
target_include_directories(gpuwhy SYSTEM PRIVATE ${DEP_curl_INCLUDE})
