sources += files(
  'code.c',
  'decoder.c',
  'disassembler.c',
  'encoding.c',
  'frame_analysis.c',
  'frame_state.c',
  'operands.c',
  'probe_points.c',
  'registers.c',
  'system_calls.c',
)

foreach bits : ['64', '32']
  sources += custom_target(
    output: 'system_call_names_' + bits + '.h',
    command: [
      find_program(scripts / 'name-system-calls'),
      'asm/unistd_' + bits + '.h',
      compiler.cmd_array(),
    ],
    capture: true,
  )
endforeach
