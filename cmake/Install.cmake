# Installs the program, both libraries, the headers, braid.pc, the files for find_package(braid), the manual and the
# service; and describes the Debian package of them.
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/braid")
install(TARGETS braid)
install(TARGETS braid_shared braid_static EXPORT braid INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/braid TYPE INCLUDE PATTERN "bus*.h" EXCLUDE) # Those are between Braid and its own module.
install(EXPORT braid NAMESPACE braid:: FILE braidTargets.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(braidConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/braidConfig.cmake "${PROJECT_BINARY_DIR}/braidConfigVersion.cmake" DESTINATION "${package_folder}")

# braid.pc finds the rest from its own place, so that `cmake --install --prefix` and a moved tree work.
file(RELATIVE_PATH headers_from_libraries "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/braid.pc.in braid.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/braid.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

install(FILES packaging/braid.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES packaging/braid.bash RENAME braid DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES packaging/braid.zsh RENAME _braid DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
install(FILES packaging/braid.service DESTINATION lib/systemd/system)
install(FILES packaging/braid.sysusers RENAME braid.conf DESTINATION lib/sysusers.d)
install(FILES LICENSE RENAME copyright TYPE DOC)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION "Braid runs streaming SQL on files, pipes, brokers and rows that a program pushes.
This package has the program, libbraid with its headers, and the connectors
for MQTT, NATS and PostgreSQL.")
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/Debian.cmake")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA packaging/debian/*)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
