dependency(ncursesw curses.h libncurses-dev)
# Most distributions split the terminal database's functions off into a library of their own.
get_filename_component(curses_folder "${DEP_ncursesw_LIBRARY}" DIRECTORY)
get_filename_component(curses_suffix "${DEP_ncursesw_LIBRARY}" LAST_EXT)
find_library(DEP_tinfo_LIBRARY NAMES libtinfow${curses_suffix} libtinfo${curses_suffix}
             HINTS "${curses_folder}" NO_DEFAULT_PATH)
if(DEP_tinfo_LIBRARY)
  set_property(TARGET dep::ncursesw APPEND PROPERTY INTERFACE_LINK_LIBRARIES "${DEP_tinfo_LIBRARY}")
endif()
if(GPUWHY_PORTABLE)
  set_property(TARGET dep::ncursesw APPEND PROPERTY INTERFACE_LINK_LIBRARIES glibc-stand-ins)
endif()

file(GLOB top_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(gpuwhy PRIVATE ${top_sources})
target_compile_definitions(gpuwhy PRIVATE NCURSES_WIDECHAR=1)
target_link_libraries(gpuwhy PRIVATE dep::ncursesw)
