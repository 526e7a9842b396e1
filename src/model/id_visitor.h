/* Goes over the ids of a profile that are held outside it. It may change each of them. */
#pragma once

#include "model/profile.h"

struct id_visitor {
	void (*module)(void *context, module_id *id);
	void (*location)(void *context, location_id *id);
	void *context;
};
