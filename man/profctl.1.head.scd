profctl(1)

# NAME

profctl - profile running processes, and read their history

# SYNOPSIS

*profctl* [*--socket* _PATH_] [*--db* _PATH_] _VERB_ [_OPTION_...]

# DESCRIPTION

*profctl* starts and stops the recordings of *profd*(8), and reads the SQLite database that holds them.

No set-up is needed. Where no daemon answers, *attach* and *run* start a private one, as the calling user, for as long
as they record. Verbs that read open the database themselves; where a daemon runs, they first ask it to flush.

Results go to standard output, and all else to standard error.

# OPTIONS

These may come before or after the verb.

*--socket* _PATH_
	The daemon's socket. The default is *PROFD_SOCKET*, else _/run/profd/socket_ and then
	_$XDG_STATE_HOME/profd/socket_.

*--db* _PATH_
	The database. The default is *PROFD_DB*, else the daemon's, else whichever of
	_$XDG_STATE_HOME/profd/profd.db_ and _/var/lib/profd/profd.db_ was written last. Without *--db* or
	*PROFD_DB*, a private daemon stores in the former.

*-h*, *--help*
	Show the verbs, or one verb's options and an example.

*--version*
	Show the version. It takes no verb.

# VERBS

