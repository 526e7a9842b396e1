sources += files(
  'demangle.c',
  'function_table.c',
  'module_symbolizer.c',
  'resymbolize.c',
  'symbol_source.c',
  'symbolizer.c',
  'symbolizer_cache.c',
  'symbolizer_thread.c',
)

subdir('dwarf')
subdir('elf')
subdir('files')
subdir('kernel')
