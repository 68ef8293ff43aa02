# What the library links on the host.

find_package(OpenMP REQUIRED COMPONENTS C CXX)
find_package(LAPACK REQUIRED)

add_library(vesta_host_libraries INTERFACE)
target_link_libraries(vesta_host_libraries INTERFACE OpenMP::OpenMP_C OpenMP::OpenMP_CXX
                                                     LAPACK::LAPACK m)
