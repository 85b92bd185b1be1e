/* What the distributions' static archives call in a glibc newer than 2.28. */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

uint32_t arc4random(void);
void arc4random_buf(void *buf, size_t size);
size_t strlcpy(char *to, const char *from, size_t size);
long __isoc23_strtol(const char *text, char **end, int base);
long long __isoc23_strtoll(const char *text, char **end, int base);
unsigned long __isoc23_strtoul(const char *text, char **end, int base);
unsigned long long __isoc23_strtoull(const char *text, char **end, int base);

/* Old kernels and some sandboxes have no getrandom. */
static ssize_t read_random(void *buffer, size_t size)
{
    ssize_t count = getrandom(buffer, size, 0);
    if (count >= 0)
        return count;
    int descriptor = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    count = read(descriptor, buffer, size);
    close(descriptor);
    return count;
}

/* Like glibc's, it has no way to report a failure, and aborts when the kernel gives nothing. */
void arc4random_buf(void *buf, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read_random((char *)buf + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            abort();
    }
}

uint32_t arc4random(void)
{
    uint32_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}

size_t strlcpy(char *to, const char *from, size_t size)
{
    size_t length = strlen(from);
    if (size > 0) {
        size_t kept = length < size ? length : size - 1;
        memcpy(to, from, kept);
        to[kept] = '\0';
    }
    return length;
}

/* The C23 versions differ only in accepting a 0b prefix in bases 0 and 2. */
long __isoc23_strtol(const char *text, char **end, int base)
{
    return strtol(text, end, base);
}

long long __isoc23_strtoll(const char *text, char **end, int base)
{
    return strtoll(text, end, base);
}

unsigned long __isoc23_strtoul(const char *text, char **end, int base)
{
    return strtoul(text, end, base);
}

unsigned long long __isoc23_strtoull(const char *text, char **end, int base)
{
    return strtoull(text, end, base);
}
