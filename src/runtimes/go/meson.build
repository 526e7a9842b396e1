# Also named: golang goroutine cgo pclntab gopclntab
sources += files(
  'go.c',
  'pclntab.c',
  'roles.c',
  'unwind.c',
)
bpf_hooks = ['stacks']
