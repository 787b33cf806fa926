#include "common.h"

/* Of the files that the library was built from. */
EXPORTED uint32_t checksum(void) { return CHECKSUM; }

#if defined(_WIN32) && !__STDC_HOSTED__
/* Windows calls this as it loads a library. The C library would have brought it along. */
int DllMainCRTStartup(void *library, uint32_t reason, void *reserved) { return 1; }
#endif
