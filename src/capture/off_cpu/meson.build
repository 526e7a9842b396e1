sources += files(
  'bpf_waits.c',
  'procfs_stack.c',
  'switch_waits.c',
  'wait_probes.c',
  'wait_reasons.c',
)
