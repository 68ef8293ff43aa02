# Vesta against pycolmap. Each test_NAME.py is the test oracle.NAME, and is skipped without pycolmap.
set(VESTA_ORACLE_PYTHON "" CACHE FILEPATH "A Python that has pycolmap, if the tests' own has not")
set(python ${Python3_EXECUTABLE})
if(VESTA_ORACLE_PYTHON)
  set(python ${VESTA_ORACLE_PYTHON})
endif()

set(environment ${python_environment})
if(VESTA_BUILD_TOOL)
  list(APPEND environment VESTA_TOOL=$<TARGET_FILE:vesta_tool>)
endif()

vesta_glob(modules test_*.py)
foreach(module ${modules})
  string(REGEX REPLACE ".*test_(.*)\\.py$" "\\1" name ${module})
  add_test(NAME oracle.${name} COMMAND ${python} -B -m unittest discover -v -p test_${name}.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(oracle.${name} PROPERTIES ENVIRONMENT "${environment}"
                       SKIP_REGULAR_EXPRESSION "pycolmap is not installed")
endforeach()
