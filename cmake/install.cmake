# What `cmake --install` lays out, or under scikit-build-core what a wheel holds.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

function(myna_install_modules folder)
  foreach(module myna_cuda myna_mpi myna_vulkan)
    if(TARGET ${module})
      install(TARGETS ${module} DESTINATION ${folder})
    endif()
  endforeach()
endfunction()

if(SKBUILD)
  install(TARGETS myna DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS myna_api LIBRARY DESTINATION myna NAMELINK_SKIP)
  myna_install_modules(${SKBUILD_DATA_DIR}/lib/myna)
  return()
endif()

install(TARGETS myna)
install(TARGETS myna_api EXPORT myna INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/myna.h TYPE INCLUDE)
myna_install_modules(lib/myna)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/myna)
install(EXPORT myna NAMESPACE myna:: FILE myna-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(myna-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/myna-config-version.cmake DESTINATION ${package_folder})

# The paths are relative to the file, so that it is right under any prefix.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/myna.pc.in myna.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/myna.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES LICENSE NOTICE TYPE DOC)
install(FILES packaging/completion.bash RENAME myna
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/myna.service DESTINATION lib/systemd/system)

include(cmake/package.cmake)
