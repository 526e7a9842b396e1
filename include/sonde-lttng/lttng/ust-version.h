/* The version of LTTng-UST whose source API these headers implement. */
#ifndef SONDE_LTTNG_VERSION_H
#define SONDE_LTTNG_VERSION_H

#define LTTNG_UST_MAJOR_VERSION 2
#define LTTNG_UST_MINOR_VERSION 13
#define LTTNG_UST_PATCHLEVEL_VERSION 0
#define LTTNG_UST_VERSION "2.13.0"

#endif
