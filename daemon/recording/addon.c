/* The table of add-ons. */
#include "daemon/recording/addon.h"

#include "daemon/recording/wall.h"

const struct addon *const addons[RECORDING_MAX_ADDONS + 1] = {
	&wall_addon,
	NULL,
};
