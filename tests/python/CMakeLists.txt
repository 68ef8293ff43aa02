# The Python package, on the library and on the emulator.
function(vesta_python_tests name module)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${python_environment};${ARGN}")
endfunction()

vesta_python_tests(python discover)

# The core's objects draw all the rest from the archive.
add_library(vesta_emulated_module MODULE $<TARGET_OBJECTS:vesta_core>)
target_link_libraries(vesta_emulated_module PRIVATE vesta_emulated)
vesta_python_tests(python.emulated on_emulator VESTA_LIBRARY=$<TARGET_FILE:vesta_emulated_module>)
