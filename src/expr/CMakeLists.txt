symsweep_add_module(expr
  SOURCES
    autodiff.c
    compiler.c
    graph.c
    lowering.c
    operations.c
    parser.c
    printer.c
  KERNEL_SOURCES
    interpreter_kernel.c
  HEADERS
    compiler.h
    graph.h
    lowering.h
    parser.h
  DEPENDS backends kernels
)
