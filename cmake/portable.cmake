# Links the stand-ins for newer glibc functions after each static archive.
add_library(glibc-stand-ins STATIC portable/glibc.c)
set_target_properties(glibc-stand-ins PROPERTIES C_VISIBILITY_PRESET hidden)
set_property(TARGET dep::jansson dep::sqlite3 dep::z dep::expat APPEND PROPERTY
  INTERFACE_LINK_LIBRARIES glibc-stand-ins Threads::Threads ${CMAKE_DL_LIBS} m)
