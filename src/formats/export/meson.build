sources += files(
  'export.c',
  'firefox.c',
  'firefox_markers.c',
  'firefox_tables.c',
  'perfetto.c',
  'speedscope.c',
)
