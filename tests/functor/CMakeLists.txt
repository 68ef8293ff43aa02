# A user's functors, from a .cu and from a .cpp file. The conformance suite links and tests them.
# Optimizing their host code takes far longer than those tests run.
add_library(vesta_functor_options INTERFACE)
target_link_libraries(vesta_functor_options INTERFACE vesta_internal)
target_compile_options(vesta_functor_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_library(vesta_host_functors OBJECT from_cpp.cpp)
target_link_libraries(vesta_host_functors PRIVATE vesta_functor_options)

add_library(vesta_functors STATIC from_cu.cu)
target_link_libraries(vesta_functors PRIVATE vesta_host_functors vesta_functor_options)
if(NOT VESTA_HAVE_CUDA)
  set_source_files_properties(from_cu.cu PROPERTIES LANGUAGE CXX)
endif()
