sources += files(
  'code_references.c',
  'elf_file.c',
  'elf_file_set.c',
  'function_map.c',
  'name_checksums.c',
  'symbol_table.c',
  'symbol_units.c',
  'usdt_notes.c',
)
