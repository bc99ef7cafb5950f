# CPack runs this on the staged files, to fit them to Debian and to work out what they depend on.
set(stage "${CPACK_TEMPORARY_DIRECTORY}")
set(share "${stage}/usr/share")

execute_process(COMMAND gzip -9n "${share}/man/man1/braid.1" COMMAND_ERROR_IS_FATAL ANY)
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")

# The package is its builder's, who is named as for Debian's own tools.
execute_process(COMMAND id -un OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_host_system_information(RESULT host QUERY HOSTNAME)
set(address "${name}@${host}")
if(DEFINED ENV{DEBFULLNAME})
  set(name "$ENV{DEBFULLNAME}")
endif()
if(DEFINED ENV{DEBEMAIL})
  set(address "$ENV{DEBEMAIL}")
endif()
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${name} <${address}>")

# A module is loaded by the first statement that needs it, so Braid works without the libraries of the others.
file(GLOB_RECURSE libraries "${stage}/libbraid.so.*.*")
file(GLOB modules "${stage}/usr/lib*/braid/*.so" "${stage}/usr/lib/*/braid/*.so")
file(WRITE "${CPACK_TOPLEVEL_DIRECTORY}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps -O --warnings=1 -dDepends "${stage}/usr/bin/braid" ${libraries} -dRecommends ${modules}
                WORKING_DIRECTORY "${CPACK_TOPLEVEL_DIRECTORY}" OUTPUT_VARIABLE found COMMAND_ERROR_IS_FATAL ANY)

# The rest cannot be seen in the files: the time zones, what --http and the shell load, and what libbraid.a needs.
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libedit2, libmicrohttpd12")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libexpat1-dev, libhwloc-dev, libmd-dev, libpcre2-dev, libserd-dev, libsqlite3-dev, liburcu-dev, zlib1g-dev")
string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", nats-server") # For `braid demo overlay`.
foreach(field Depends Recommends)
  if(found MATCHES "shlibs:${field}=([^\n]+)")
    string(TOUPPER "CPACK_DEBIAN_PACKAGE_${field}" variable)
    string(PREPEND ${variable} "${CMAKE_MATCH_1}, ")
  endif()
endforeach()

# What a package that links libbraid must depend on. CPack would write this, but takes the modules for libraries too.
file(WRITE "${CPACK_TOPLEVEL_DIRECTORY}/shlibs" "libbraid 0 braid (>= ${CPACK_PACKAGE_VERSION})\n")
list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${CPACK_TOPLEVEL_DIRECTORY}/shlibs")
