# Defines vesta_g2o if g2o is found with its CSparse solver, for the adapter's tests and benchmark.
# Its own package configuration is not used, since that asks for OpenGL even where g2o has none.

find_path(G2O_INCLUDE_DIR g2o/solvers/csparse/linear_solver_csparse.h
          PATHS ${PROJECT_SOURCE_DIR}/build-g2o/include)
# Under AddressSanitizer Eigen allocates in another way than in the g2o that it shares objects with.
if(NOT G2O_INCLUDE_DIR OR NOT TARGET vesta_eigen OR VESTA_SANITIZE MATCHES "address")
  return()
endif()

set(G2O_LIBRARIES "")
foreach(part core stuff types_slam2d types_slam3d types_sba solver_csparse csparse_extension)
  find_library(G2O_${part}_LIBRARY g2o_${part} HINTS ${G2O_INCLUDE_DIR}/../lib)
  if(NOT G2O_${part}_LIBRARY)
    return()
  endif()
  list(APPEND G2O_LIBRARIES ${G2O_${part}_LIBRARY})
endforeach()

add_library(vesta_g2o INTERFACE)
target_include_directories(vesta_g2o SYSTEM INTERFACE ${G2O_INCLUDE_DIR})
target_link_libraries(vesta_g2o INTERFACE ${G2O_LIBRARIES} Eigen3::Eigen)
# Older releases bring a CSparse of their own, which their headers call. Its folder is not SYSTEM,
# so that its cs.h is found before that of SuiteSparse.
find_library(G2O_ext_csparse_LIBRARY g2o_ext_csparse HINTS ${G2O_INCLUDE_DIR}/../lib)
if(G2O_ext_csparse_LIBRARY)
  target_include_directories(vesta_g2o INTERFACE ${G2O_INCLUDE_DIR}/g2o/EXTERNAL/csparse)
  target_link_libraries(vesta_g2o INTERFACE ${G2O_ext_csparse_LIBRARY})
endif()
