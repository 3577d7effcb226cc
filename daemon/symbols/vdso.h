/* The code that the kernel maps into every process. */
#pragma once

#define VDSO_PATH "[vdso]"

/* A file with a copy of our own vDSO, or -1. */
int vdso_open(void);
