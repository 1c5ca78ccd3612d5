// nightly_job.cpp in C: every host's cron starts this, and the job runs once.
//
//     cc nightly_job.c $(pkg-config --cflags --libs caslock-c) -o nightly_job
//     ./nightly_job postgresql://app@db/prod
#include <caslock/caslock.h>

#include <inttypes.h>
#include <stdio.h>

static caslock_code run_job(caslock_lock* lock, char** message) {
    printf("sending the invoices with token %" PRId64 "\n", caslock_lock_token(lock));

    // A host that starts within 20 hours finds the lock still taken.
    const caslock_code code = caslock_lock_keep_for(lock, 20 * 3600 * 1000, message);
    return code == CASLOCK_OK ? caslock_lock_release(lock, message) : code;
}

int main(int argc, char** argv) {
    if (argc != 2) {
        fputs("usage: nightly_job URL\n", stderr);
        return 1;
    }
    caslock_client* client = NULL;
    caslock_lock* lock = NULL;
    char* message = NULL;

    caslock_code code = caslock_client_new(argv[1], NULL, &client, &message);
    if (code == CASLOCK_OK) {
        caslock_locker* locker = caslock_client_locker(client);
        code = caslock_try_acquire(locker, "billing.nightly", NULL, &lock, &message);
    }
    if (code == CASLOCK_OK) code = run_job(lock, &message);

    if (code == CASLOCK_BUSY) {
        puts("another host has tonight's job");
    } else if (code != CASLOCK_OK) {
        fprintf(stderr, "%s: %s\n", caslock_code_name(code), message);
    }
    caslock_string_free(message);
    caslock_lock_free(lock);
    caslock_client_free(client);
    return code == CASLOCK_OK || code == CASLOCK_BUSY ? 0 : 1;
}
