/* Included before every file of the constant-time build. */
#include <valgrind/memcheck.h>
#define PRIVIOT_DECLASSIFY(variable) VALGRIND_MAKE_MEM_DEFINED(&(variable), sizeof(variable))
