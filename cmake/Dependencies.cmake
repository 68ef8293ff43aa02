# What the library links on the host.

find_package(OpenMP REQUIRED COMPONENTS C CXX)
# Debian can hold several builds of OpenBLAS, and defaults to one whose own threads fight OpenMP's.
list(APPEND CMAKE_LIBRARY_PATH /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp)
set(BLA_SIZEOF_INTEGER 4) # As cpu_ref/host/runtime/blas.h declares them. The default may find either size.
find_package(LAPACK REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/Mkl.cmake)
vesta_mkl_for_our_openmp(mkl ${LAPACK_LIBRARIES})
add_library(vesta_lapack INTERFACE)
if(mkl)
  set(LAPACK_LIBRARIES ${mkl})
  target_link_libraries(vesta_lapack INTERFACE ${mkl})
else()
  target_link_libraries(vesta_lapack INTERFACE LAPACK::LAPACK)
endif()

add_library(vesta_host_libraries INTERFACE)
target_link_libraries(vesta_host_libraries INTERFACE OpenMP::OpenMP_C OpenMP::OpenMP_CXX
                                                     vesta_lapack m)

# For the reference and the benchmarks only. SuiteSparse 5 has no CMake package, so look for files.
find_path(CHOLMOD_INCLUDE_DIR cholmod.h PATH_SUFFIXES suitesparse)
find_library(CHOLMOD_LIBRARY cholmod)
find_library(SPQR_LIBRARY spqr)
if(CHOLMOD_INCLUDE_DIR AND CHOLMOD_LIBRARY AND SPQR_LIBRARY)
  add_library(vesta_cholmod INTERFACE)
  target_include_directories(vesta_cholmod SYSTEM INTERFACE ${CHOLMOD_INCLUDE_DIR})
  target_link_libraries(vesta_cholmod INTERFACE ${SPQR_LIBRARY} ${CHOLMOD_LIBRARY})
else()
  message(STATUS "No CHOLMOD or no SPQR: building without libvesta_ref")
endif()

# Minimum degree. CAMD is BSD-licensed, unlike some of SuiteSparse; version 5 has no CMake package.
find_path(VESTA_CAMD_INCLUDE_DIR camd.h PATH_SUFFIXES suitesparse REQUIRED)
find_library(VESTA_CAMD_LIBRARY camd REQUIRED)
target_include_directories(vesta_host_libraries SYSTEM INTERFACE ${VESTA_CAMD_INCLUDE_DIR})
target_link_libraries(vesta_host_libraries INTERFACE ${VESTA_CAMD_LIBRARY})
