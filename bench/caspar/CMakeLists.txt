# Caspar's solver is generated here at build time, and compiled as its own build would.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(sources kernels.cu caspar_mappings.cu shared_indices.cu solver_tools.cu sort_indices.cu solver.cc)
list(TRANSFORM sources PREPEND ${generated}/)
add_custom_command(OUTPUT ${sources} DEPENDS generate.py VERBATIM
  COMMAND ${VESTA_CASPAR_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${generated})

add_library(bench_caspar_solver STATIC ${sources})
target_include_directories(bench_caspar_solver SYSTEM PUBLIC ${generated})
target_compile_options(bench_caspar_solver PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math>)
target_link_libraries(bench_caspar_solver PUBLIC CUDA::cudart_static)

vesta_benchmark(bench_caspar measure.cpp)
target_link_libraries(bench_caspar PRIVATE bench_caspar_solver)
