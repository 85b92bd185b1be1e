# Defines dep::jansson, dep::sqlite3, dep::z and dep::expat. The portable build presets
# DEP_<name>_LIBRARY and DEP_<name>_INCLUDE to link static archives.
#
# gpuwhy executes itself for each helper, and would load shared libraries each time.
option(GPUWHY_STATIC_DEPS "Link static archives where they are installed" ON)

function(dependency name header package)
  find_path(DEP_${name}_INCLUDE ${header})
  if(GPUWHY_STATIC_DEPS)
    find_library(DEP_${name}_LIBRARY lib${name}.a)
  endif()
  find_library(DEP_${name}_LIBRARY ${name})
  if(NOT DEP_${name}_INCLUDE OR NOT DEP_${name}_LIBRARY)
    message(FATAL_ERROR "${header} or lib${name} is missing. On Debian and Ubuntu it is in "
                        "${package}; `make deps` installs everything.")
  endif()
  add_library(dep::${name} UNKNOWN IMPORTED)
  set_target_properties(dep::${name} PROPERTIES
    IMPORTED_LOCATION "${DEP_${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${DEP_${name}_INCLUDE}")
endfunction()

dependency(jansson jansson.h libjansson-dev)
dependency(sqlite3 sqlite3.h libsqlite3-dev)
dependency(z zlib.h zlib1g-dev)
dependency(expat expat.h libexpat1-dev)
