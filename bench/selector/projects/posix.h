/* newlib does not declare this one of posix.c's functions. */
extern "C" int utime(const char *path, const struct utimbuf *times);
