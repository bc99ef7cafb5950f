# Installs the program, both libraries, the headers, braid.pc and the files for find_package(braid).
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/braid")
install(TARGETS braid)
install(TARGETS braid_shared braid_static EXPORT braid INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/braid TYPE INCLUDE)
install(EXPORT braid NAMESPACE braid:: FILE braidTargets.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(braidConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/braidConfig.cmake "${PROJECT_BINARY_DIR}/braidConfigVersion.cmake" DESTINATION "${package_folder}")

# braid.pc finds the rest from its own place, so that `cmake --install --prefix` and a moved tree work.
file(RELATIVE_PATH headers_from_libraries "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/braid.pc.in braid.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/braid.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
