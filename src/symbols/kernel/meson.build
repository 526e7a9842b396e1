sources += files(
  'kallsyms.c',
  'kernel_symbolizer.c',
  'symbol_printer.c',
)

bpf_programs += {'symbol_printer': [files('symbol_printer.bpf.c'), []]}
