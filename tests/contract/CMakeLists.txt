# Promises about the source tree, the headers, the manual and the installed files.
set(environment CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE=${CMAKE_COMMAND}
                VESTA_BUILD=${PROJECT_BINARY_DIR} ${python_environment})
if(TARGET Ceres::ceres)
  list(APPEND environment VESTA_CERES_DIR=${Ceres_DIR})
endif()
if(VESTA_HAVE_CUDA)
  list(APPEND environment CUDACXX=${CMAKE_CUDA_COMPILER})
endif()
foreach(name layers headers manual released install mkl)
  add_test(NAME contract.${name} COMMAND Python3::Interpreter -B -m unittest -v test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(contract.${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(contract.released PROPERTIES SKIP_REGULAR_EXPRESSION "no git history")
