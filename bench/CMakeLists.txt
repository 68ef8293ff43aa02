# The benchmark programs. run.py runs them and prints the tables; every peer is optional.

set(VESTA_CUDSS_PREFIXES "" CACHE STRING
    "Folders with cuDSS's include/ and lib/. Each gives a program bench_sparse_cudss_VERSION")

add_library(bench_common STATIC dataset.c measure.c record.c settings.c)
target_link_libraries(bench_common PUBLIC vesta_problems vesta vesta_warnings vesta_host_libraries)
# The BLAS is named only weakly here, which a linker would take as not needed.
target_link_options(bench_common PUBLIC LINKER:--no-as-needed)

add_custom_target(benchmarks)
function(vesta_benchmark name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE bench_common)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(benchmarks ${name})
endfunction()

function(vesta_sparse_benchmark name)
  vesta_benchmark(${name} sparse.c sparse_vesta.c spd_blocks.c spd_system.c ${ARGN})
  if(TARGET vesta_cholmod)
    target_sources(${name} PRIVATE sparse_cholmod.c)
    target_compile_definitions(${name} PRIVATE HAVE_CHOLMOD)
    target_link_libraries(${name} PRIVATE vesta_cholmod)
  endif()
endfunction()

function(vesta_cudss_benchmark prefix)
  file(GLOB library ${prefix}/lib/libcudss.so.?)
  if(NOT library OR NOT EXISTS ${prefix}/include/cudss.h)
    message(FATAL_ERROR "${prefix} lacks include/cudss.h or lib/libcudss.so.N")
  endif()
  file(STRINGS ${prefix}/include/cudss.h lines REGEX "define CUDSS_VERSION_")
  string(REGEX MATCHALL "[0-9]+" parts "${lines}")
  list(JOIN parts . version)
  set(name bench_sparse_cudss_${version})
  vesta_sparse_benchmark(${name} sparse_cudss.c)
  target_compile_definitions(${name} PRIVATE HAVE_CUDSS)
  target_include_directories(${name} SYSTEM PRIVATE ${prefix}/include)
  target_link_libraries(${name} PRIVATE ${library} CUDA::cublas)
  # Unlike a RUNPATH, an RPATH also serves cuDSS when it loads its threading layer.
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
endfunction()

vesta_benchmark(bench_optimize optimize.c exact_step.c)
vesta_sparse_benchmark(bench_sparse)

if(VESTA_HAVE_CUDA)
  vesta_benchmark(bench_dense dense.c)
  target_link_libraries(bench_dense PRIVATE CUDA::cusolver)
  vesta_benchmark(bench_views views.c views_cusparse.c linear_map.c exact_step.c)
  target_link_libraries(bench_views PRIVATE CUDA::cusparse CUDA::cudart_static)
  foreach(prefix IN LISTS VESTA_CUDSS_PREFIXES)
    vesta_cudss_benchmark(${prefix})
  endforeach()
endif()

if(TARGET Ceres::ceres)
  vesta_benchmark(bench_ceres ceres.cpp)
  target_link_libraries(bench_ceres PRIVATE Ceres::ceres)
else()
  message(STATUS "No Ceres: building without bench_ceres")
endif()
