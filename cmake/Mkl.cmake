# MKL's default threading layer runs on Intel's OpenMP. Beside GCC's, each runtime answers some of
# the other's calls, and the results are wrong. So MKL is linked with the layer for our own runtime.

# Sets `variable` to the libraries to link in place of the others, or to nothing if those can
# stay. Links are followed, since conda's and Debian's libblas.so may lead to libmkl_rt.
function(vesta_mkl_for_our_openmp variable)
  set(${variable} "" PARENT_SCOPE)
  set(found "")
  foreach(library IN LISTS ARGN)
    if(IS_ABSOLUTE ${library})
      file(REAL_PATH ${library} library)
    endif()
    if(library MATCHES "^(/.*/lib|-l)mkl_([a-z0-9_]+)([^/]*)$")
      if(CMAKE_MATCH_2 STREQUAL "sequential")
        return()
      endif()
      set(start "${CMAKE_MATCH_1}")
      list(APPEND found ${CMAKE_MATCH_2})
      set(suffix "${CMAKE_MATCH_3}")
    endif()
  endforeach()
  if(NOT found)
    return()
  endif()

  # LLVM's runtime, which Clang uses, has the interface of Intel's.
  set(threading intel_thread)
  if("gomp" IN_LIST OpenMP_C_LIB_NAMES)
    set(threading gnu_thread)
  endif()
  set(layers "")
  foreach(layer intel_lp64 ${threading} core)
    set(library ${start}mkl_${layer}${suffix})
    if(IS_ABSOLUTE ${library} AND NOT EXISTS ${library})
      message(FATAL_ERROR "The BLAS is MKL, which gives wrong results beside this compiler's OpenMP "
                          "unless Vesta has ${library}. Install that, or choose another BLAS, as "
                          "with -DBLA_VENDOR=OpenBLAS or -DBLA_VENDOR=Intel10_64lp_seq.")
    endif()
    # Without its version, a name also serves in the package files for another release of MKL.
    string(REGEX REPLACE "\\.so[.0-9]+$" ".so" unversioned ${library})
    if(EXISTS ${unversioned})
      set(library ${unversioned})
    endif()
    list(APPEND layers ${library})
  endforeach()

  # libmkl_rt loads the layer that cpu_ref/host/runtime/blas.c asks it for. It stays, because the layers of
  # older releases cannot find one another in a library that is loaded privately, as Python does.
  if("rt" IN_LIST found)
    return()
  endif()

  # The layers call one another in a cycle, and none names another as a dependency.
  set(search_paths ${ARGN})
  list(FILTER search_paths INCLUDE REGEX "^-(L|Wl,-rpath)")
  set(${variable} ${search_paths} -Wl,--push-state,--no-as-needed,--start-group ${layers}
                  -Wl,--end-group,--pop-state ${OpenMP_C_LIBRARIES} -lm -ldl PARENT_SCOPE)
  message(STATUS "Linking MKL with its layer mkl_${threading}")
endfunction()
