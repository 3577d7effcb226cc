/* The request by which a shipper, which may only read the database, has its progress noted there. */
#pragma once

#include "daemon/control/request.h"

/* {destination, serial}, as for store_acknowledge(). */
request_handler answer_shipped;
