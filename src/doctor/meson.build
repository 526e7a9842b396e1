sources += files(
  'doctor.c',
  'event_listing.c',
)
