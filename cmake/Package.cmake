# Lets other projects call find_package(Vesta). The libraries are shared, so they need nothing else.

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/Vesta)
install(EXPORT Vesta NAMESPACE Vesta:: FILE VestaConfig.cmake DESTINATION ${package_directory})
write_basic_package_version_file(VestaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/VestaConfigVersion.cmake DESTINATION ${package_directory})
