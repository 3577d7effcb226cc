/* The requests that start, stop and look at recordings. Those marked "pidfd" name their process by one. */
#pragma once

#include "daemon/control/request.h"

/*
 * pidfd, {options, exec, if_new} -> {id, warnings}. With exec, an empty result first says that the process may go
 * ahead. With if_new, one that is already recorded gives id 0 instead of an error.
 */
request_handler answer_attach;
/* {id}: answers once what that attach began has ended. */
request_handler answer_await;
/* {id}: stops what that attach began, if it has not ended. */
request_handler answer_release;
/* pidfd, or {all} */
request_handler answer_detach;
/* pidfd, {name} */
request_handler answer_mark;
/* -> {recordings, trouble} */
request_handler answer_status;
request_handler answer_flush;
