// c99_caller URL TABLE: a C99 program that hands a lock from one thread to another. The waiter gets
// a pthread_cancel() on the way, which must wait until its call has returned.
#include <caslock/caslock.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static caslock_client* client;
static caslock_lock* second;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int waiting;

static void check(caslock_code code, char** message) {
    if (code == CASLOCK_OK) return;
    fprintf(stderr, "%s: %s\n", caslock_code_name(code), *message);
    exit(1);
}

static void observe(void* context, caslock_event_kind kind, const char* name, int64_t token,
                    int64_t duration_us, const char* detail) {
    (void)name, (void)token, (void)duration_us, (void)detail;
    if (kind != CASLOCK_EVENT_WAITING) return;
    pthread_mutex_lock(&mutex);
    *(int*)context = 1;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
}

static void* wait_for_the_lock(void* unused) {
    char* message = NULL;
    check(caslock_acquire(caslock_client_locker(client), "job", NULL, &second, &message), &message);
    pthread_testcancel();
    return unused;
}

static void tell_loss(void* context, caslock_lock* lock) {
    fprintf(context, "lost %s\n", caslock_lock_name(lock));
}

int main(int argc, char** argv) {
    caslock_client_options* options = NULL;
    caslock_lock* first = NULL;
    char* message = NULL;
    pthread_t waiter;
    void* end = NULL;
    if (argc != 3) return 64;

    check(caslock_client_options_new(&options, &message), &message);
    caslock_client_options_set_table(options, argv[2]);
    caslock_client_options_set_timeout(options, 30000);
    caslock_client_options_set_observer(options, observe, &waiting);
    check(caslock_client_new(argv[1], options, &client, &message), &message);
    caslock_client_options_free(options);
    check(caslock_acquire(caslock_client_locker(client), "job", NULL, &first, &message), &message);

    if (pthread_create(&waiter, NULL, wait_for_the_lock, NULL) != 0) return 70;
    pthread_mutex_lock(&mutex);
    while (!waiting) pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
    pthread_cancel(waiter);
    check(caslock_lock_release(first, &message), &message);
    pthread_join(waiter, &end);

    if (end == PTHREAD_CANCELED) puts("the waiter was cancelled");
    if (caslock_lock_token(second) > caslock_lock_token(first)) puts("the token rose");
    check(caslock_lock_on_lost(second, tell_loss, stdout, &message), &message);
    caslock_client_free(client);
    caslock_lock_free(first);
    caslock_lock_free(second);
    return 0;
}
