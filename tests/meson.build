subdir('fuzz')

cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

# test_units.py runs each test_ program. Other tests run the rest.
foreach path : [
  'arch/stepper',
  'arch/test_inference',
  'base/test_base',
  'base/test_json',
  'base/test_thread_pool',
  'capture/test_accounting',
  'capture/test_counters',
  'capture/test_sample_rings',
  'capture/test_sampling',
  'capture/test_waits',
  'model/test_collector',
  'model/test_functions',
  'model/test_roles',
  'record/test_trace_filter',
  'recording/test_recording',
  'symbols/test_symbols',
  'unwind/test_stacks',
  'views/test_text_table',
  'watch/store_profiles',
  'watch/test_push_queue',
  'watch/test_watch',
]
  executable(
    path.split('/')[1],
    path + '.c',
    include_directories: 'support',
    dependencies: [core_dependency, cmocka],
  )
endforeach
