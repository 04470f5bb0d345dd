/* A worker that is late misses the flag's first value. It names itself only after that. */
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
atomic_int is_over;
void *work(void *name) {
    usleep(100);
    int was_late = is_over;
    pthread_setname_np(pthread_self(), name);
    usleep(1);
    assert(!was_late || *(char *)name != 'r');
    return 0;
}
int main(void) {
    pthread_t loader, recorder;
    pthread_create(&loader, 0, work, "loader");
    pthread_create(&recorder, 0, work, "recorder");
    usleep(1000);
    is_over = 1;
    pthread_join(loader, 0);
    pthread_join(recorder, 0);
}
