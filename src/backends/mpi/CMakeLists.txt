# The link between MPI's ranks, as a module that myna loads only under mpirun.
pkg_check_modules(OPEN_MPI QUIET IMPORTED_TARGET ompi-c)
if(NOT OPEN_MPI_FOUND)
  message(STATUS "Leaving out several machines: that needs Open MPI's headers and library")
  return()
endif()

add_library(myna_mpi MODULE link.cpp)
target_compile_definitions(myna_mpi PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(myna_mpi PRIVATE myna_base PkgConfig::OPEN_MPI)
target_link_options(myna_mpi PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(myna_mpi PROPERTIES OUTPUT_NAME myna-mpi)
