/* The table of add-ons. */
#include "daemon/recording/addon.h"

const struct addon *const addons[RECORDING_MAX_ADDONS + 1] = {
	NULL,
};
