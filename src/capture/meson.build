sources += files(
  'capture.c',
  'cpu_events.c',
  'drain.c',
  'event_set.c',
  'sample_rings.c',
  'sampler.c',
  'sampling.c',
  'sources.c',
  'task_events.c',
  'unwind_batch.c',
)

subdir('accounting')
subdir('bpf')
subdir('counters')
subdir('off_cpu')
subdir('target')
