symsweep_add_module(kernels
  KERNEL_SOURCES
    chebyshev_kernel.c
    dense_matrix_kernel.c
    lu_solver_kernel.c
    matmul_kernel.c
  HEADERS
    chebyshev.h
    dense_matrix.h
    elementary.h
    logarithm.h
    lu_solver.h
    matmul.h
    rows.h
  DEPENDS backends blas
)
