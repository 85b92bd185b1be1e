# Links the stand-ins for newer glibc functions after each static archive.
add_library(glibc-stand-ins STATIC portable/glibc.c)
set_target_properties(glibc-stand-ins PROPERTIES C_VISIBILITY_PRESET hidden)
set_property(TARGET dep::jansson dep::sqlite3 dep::z dep::expat APPEND PROPERTY
  INTERFACE_LINK_LIBRARIES glibc-stand-ins Threads::Threads ${CMAKE_DL_LIBS} m)

# ncursesw is the host's archive too. Its headers are copied, because their folder also holds the
# host's newer glibc.
function(host_file variable name)
  if(name MATCHES "\\.h$")
    execute_process(COMMAND cc -M -include curses.h -x c /dev/null OUTPUT_VARIABLE found)
  else()
    execute_process(COMMAND cc -print-file-name=${name} OUTPUT_VARIABLE found)
  endif()
  string(REGEX MATCH "/[^ \n]*/${name}" found "${found}")
  if(NOT found)
    message(FATAL_ERROR "${name} is missing. On Debian and Ubuntu it is in libncurses-dev.")
  endif()
  get_filename_component(found "${found}" REALPATH)
  set(${variable} "${found}" PARENT_SCOPE)
endfunction()

set(DEP_ncursesw_INCLUDE ${PROJECT_BINARY_DIR}/ncurses CACHE PATH "")
foreach(header curses.h ncurses_dll.h unctrl.h)
  host_file(path ${header})
  configure_file(${path} ${DEP_ncursesw_INCLUDE}/${header} COPYONLY)
endforeach()
foreach(name ncursesw tinfo)
  host_file(path lib${name}.a)
  set(DEP_${name}_LIBRARY ${path} CACHE FILEPATH "")
endforeach()
