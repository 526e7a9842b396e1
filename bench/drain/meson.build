executable('feeder', 'feeder.c', dependencies: core_dependency)
