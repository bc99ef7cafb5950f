# Defines braid::braid, the shared library, and braid::static.
include("${CMAKE_CURRENT_LIST_DIR}/braidTargets.cmake")
