cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

foreach name : ['base', 'collector', 'counts', 'functions', 'inference', 'recording', 'sampling', 'spool', 'stacks', 'symbols', 'waits', 'watch']
  executable('test_' + name, 'test_' + name + '.c', dependencies: [core_dependency, cmocka])
endforeach
executable('stepper', 'stepper.c', dependencies: core_dependency)
executable('store_profiles', 'store_profiles.c', dependencies: core_dependency)
