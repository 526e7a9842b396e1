# The one list of runtimes. Each is a folder here that defines `const struct runtime_kind
# NAME_runtime`; see unwind/runtime.h. They are asked in this order.
runtimes = [
  'python',
  'hotspot',
  'go',
  'v8',
  'perf_map', # last, since it takes all generated code that no other has claimed
]

each = {'runtime': '', 'stacks': '', 'capture': ''}
abi_includes = []
hook_includes = []
foreach runtime : runtimes
  # The folder may set this to 'stacks', 'capture' or both; see bpf_hooks.h.
  bpf_hooks = []
  subdir(runtime)
  foreach list : ['runtime'] + bpf_hooks
    each += {list: each[list] + ' X(@0@)'.format(runtime)}
  endforeach
  foreach hook : bpf_hooks
    hook_includes += '#include "runtimes/@0@/bpf/@1@.h"'.format(runtime, hook)
  endforeach
  if bpf_hooks.length() > 0
    abi_includes += '#include "runtimes/@0@/bpf/abi.h"'.format(runtime)
  endif
endforeach

foreach header : ['list.h', 'captures.h', 'bpf_parts.h']
  configure_file(
    input: header + '.in',
    output: header,
    configuration: {
      'each_runtime': each['runtime'].strip(),
      'each_stacks': each['stacks'].strip(),
      'each_capture': each['capture'].strip(),
      'abi_includes': '\n'.join(abi_includes),
      'hook_includes': '\n'.join(hook_includes),
    },
  )
endforeach
sources += files('list.c')
# No runtime: what is known of native code in any process.
subdir('native')
