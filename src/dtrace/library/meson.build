to_embed += {'prelude_d': files('prelude.d')}

bpf_programs += {
  'd_user_stack': [files('user_stack.bpf.c'), []],
  # Sonde links this one itself, function by function.
  'd_library': [files('library.bpf.c'), ['-g0', '-ffunction-sections', '-mcpu=v3']],
}
