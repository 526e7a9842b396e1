# The one list of runtimes. Each is a folder here that defines `const struct runtime_kind
# NAME_runtime`; see unwind/runtime.h. They are asked in this order.
runtimes = [
  'python',
  'hotspot',
  'go',
  'v8',
  'perf_map', # last, since it takes all generated code that no other has claimed
]

each_runtime = []
foreach runtime : runtimes
  subdir(runtime)
  each_runtime += 'X(@0@)'.format(runtime)
endforeach

configure_file(
  input: 'list.h.in',
  output: 'list.h',
  configuration: {'each_runtime': ' '.join(each_runtime)},
)
sources += files('list.c')
# No runtime: what is known of native code in any process.
subdir('native')
