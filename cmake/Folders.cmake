# braid_folder(NAME FLOOR n [USES folder...] [LINKS library...]) makes the static library braid_NAME.
#
# A folder sees the one header of each folder that it USES, as "name/name.h", and nothing else of the tree. Those
# folders must stand on lower floors.
function(braid_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FLOOR" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${name}/*.c")
  set(door "${PROJECT_BINARY_DIR}/doors/${name}")
  file(CONFIGURE OUTPUT "${door}/${name}/${name}.h" CONTENT "#include \"${PROJECT_SOURCE_DIR}/${name}/${name}.h\"\n")

  add_library(braid_${name} STATIC ${sources})
  set_target_properties(braid_${name} PROPERTIES BRAID_FLOOR ${arg_FLOOR})
  target_include_directories(braid_${name} PUBLIC "${PROJECT_SOURCE_DIR}/include" INTERFACE "${door}")
  target_link_libraries(braid_${name} PUBLIC ${arg_LINKS})
  foreach(used IN LISTS arg_USES)
    get_target_property(floor braid_${used} BRAID_FLOOR)
    if(NOT floor LESS arg_FLOOR)
      message(FATAL_ERROR "${name}/ (floor ${arg_FLOOR}) may not use ${used}/ (floor ${floor})")
    endif()
    target_link_libraries(braid_${name} PUBLIC braid_${used})
  endforeach()
endfunction()
