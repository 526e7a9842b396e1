sources += files(
  'cfi_row.c',
  'cfi_table.c',
  'debug_info.c',
  'die_names.c',
  'die_ranges.c',
  'dwarf_sup.c',
  'dwarf_view.c',
  'line_table.c',
  'split_dwarf.c',
)
