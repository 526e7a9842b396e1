sources += files(
  'decompress.c',
  'import.c',
  'named_frames.c',
  'slice_samples.c',
)

subdir('ctf')
subdir('export')
subdir('perf_data')
subdir('pprof')
subdir('text')
