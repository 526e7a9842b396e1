sources += files(
  'arithmetic.c',
  'compile.c',
  'diagnostics.c',
  'driver.c',
  'kernel_types.c',
  'options.c',
  'probe_listing.c',
  'probe_table.c',
  'probes.c',
  'script.c',
  'sources.c',
  'spelling.c',
  'types.c',
)

subdir('check')
subdir('generate')
subdir('library')
subdir('providers')
subdir('run')
subdir('syntax')
