sources += files(
  'demangle.c',
  'resymbolize.c',
  'symbol_source.c',
  'symbolizer.c',
  'symbolizer_thread.c',
)

subdir('dwarf')
subdir('elf')
subdir('files')
subdir('kernel')
