sources += files(
  'archive.c',
  'excerpt.c',
  'flight_recorder.c',
  'hooks.c',
  'http_server.c',
  'incidents.c',
  'prometheus.c',
  'secret.c',
  'services.c',
  'socket_address.c',
  'store_profile.c',
  'triggers.c',
  'usage_readings.c',
  'watch.c',
)

subdir('push')
