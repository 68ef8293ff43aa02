# libvesta_ref. It takes nothing from libvesta at link time, and libvesta nothing from it.

add_library(vesta_ref SHARED dense.c dense_qr.c qr.c reference.c sparse.c sparse_qr.c)
add_library(Vesta::ref ALIAS vesta_ref)
target_include_directories(vesta_ref PRIVATE ${PROJECT_SOURCE_DIR}/cpu_ref)
target_compile_definitions(vesta_ref PRIVATE VESTA_REFERENCE_VERSION="${PROJECT_VERSION}")
target_link_libraries(vesta_ref PRIVATE vesta_internal vesta_host_libraries vesta_cholmod)
if(NOT VESTA_SANITIZE)
  target_link_options(vesta_ref PRIVATE LINKER:--no-undefined)
endif()
vesta_shared_library(vesta_ref)
