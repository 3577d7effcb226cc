profd(8)

# NAME

profd - continuous profiler

# SYNOPSIS

*profd* [*--config* _FILE_] [*--socket* _PATH_] [*--db* _PATH_]

*profd* *--check* [*--config* _FILE_]

# DESCRIPTION

*profd* samples the stacks of running processes and keeps the history in an SQLite database. It records what
*profctl*(1) asks for and what the rules of *profd.conf*(5) match. It stays in the foreground.

Under systemd it takes its socket from _profd.socket_, reports readiness, feeds the watchdog, and logs to the journal. A
message about a process carries *OBJECT_PID*.

# OPTIONS

*--config* _FILE_
	The settings. The default, _/etc/profd.conf_, need not exist.

*--socket* _PATH_
	Where to listen. The default is *PROFD_SOCKET*, else _/run/profd/socket_ for root and
	_$XDG_STATE_HOME/profd/socket_ for others.

*--db* _PATH_
	The database. The default is *PROFD_DB*, else _/var/lib/profd/profd.db_ for root and
	_$XDG_STATE_HOME/profd/profd.db_ for others. History in it that is past the config's *retention* or *max-size* is
	deleted.

*--check*
	Read the config, print the settings that it gives as JSON, and exit.

*--version*
	Show the version.

*-h*, *--help*
	Show the options.

# SIGNALS

*SIGHUP*
	Read the config again. If it has an error, that is logged and the old settings stay.

*SIGTERM*, *SIGINT*
	Detach from every process, store what is left, and exit with status 0. The next *profd* on the same socket and
	database resumes the recordings.

# ACCESS

The socket and the database belong to root and the group *profd*. Members of the group can read all of the history, and
import into it. They may attach to, snapshot, mark or detach only processes that are dumpable, run with their own user and group id, and hold
no capabilities.

# FILES

_/etc/profd.conf_
	The settings.

_/run/profd/socket_, _/run/profd/socket.resume_
	The control socket, and the list of recordings to resume.

_/var/lib/profd/profd.db_
	The history.

# EXIT STATUS

0 after *SIGTERM*, 1 if it could not start, 2 for bad usage.

# SEE ALSO

*profctl*(1), *profd.conf*(5)
