sources += files(
  'go.c',
  'pclntab.c',
  'roles.c',
  'unwind.c',
)
bpf_hooks = ['stacks']
