bpf_programs += {
  'sampler': [files('sampler.bpf.c'), []],
  'targets': [files('targets.bpf.c'), []],
  'waits': [files('waits.bpf.c'), []],
}
