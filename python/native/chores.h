/* What a callback or a DLPack deleter leaves to be done with the GIL.
 *
 * They come on any thread, inside gpurt's calls and after the interpreter has gone, so they run no
 * Python and never wait for the GIL. They only add to a list, which the next call to end works
 * off. The main thread does so too, so that memory comes back without such a call. */
#ifndef GPURT_PYTHON_CHORES_H
#define GPURT_PYTHON_CHORES_H

#include "native.h"

/* How many of gpurt's callbacks this thread is inside. Chores wait until it is none. */
extern _Thread_local unsigned callback_depth;

/* A reference that any thread may give up. */
typedef struct keepsake keepsake;

/* With the GIL. NULL, with an exception set, if there is no memory. */
keepsake *keep(PyObject *object);
PyObject *keepsake_object(const keepsake *kept);
/* On any thread. Takes a keepsake, in the form of a release callback. */
void let_go(void *kept);

/* On any thread: the `on_failure` of a client whose `user` is the package's number for it. */
void note_failure(void *user, uint64_t failure_id, const char *message);

bool chores_set_up(void);
/* With the GIL. Keeps the current exception. */
void chores_do(void);
bool is_exiting(void);

/* With the GIL: a new exception of that status's class. */
PyObject *new_error(gpurt_status status, const char *message);
/* Messages quote source and file names, which need not be UTF-8. */
PyObject *new_text(const char *bytes);

#endif
