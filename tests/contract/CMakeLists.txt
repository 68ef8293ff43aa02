# Promises about the source tree, the headers, the README and the installed files.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(environment CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE=${CMAKE_COMMAND}
                VESTA_BUILD=${PROJECT_BINARY_DIR})
foreach(name layers headers readme install)
  add_test(NAME contract.${name} COMMAND Python3::Interpreter -B -m unittest test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(contract.${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

# The install test builds its own copy. This one is here for the warnings and the lint.
add_library(vesta_consumer OBJECT consumer/consumer.c)
target_link_libraries(vesta_consumer PRIVATE vesta vesta_warnings)
