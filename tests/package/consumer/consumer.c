// Takes a lock in the database that its argument names.
#include <caslock/caslock.h>

#include <stdio.h>

int main(int argc, char** argv) {
    caslock_client* client = NULL;
    caslock_lock* lock = NULL;
    char* message = NULL;
    caslock_code code = caslock_client_new(argv[argc - 1], NULL, &client, &message);
    if (code == CASLOCK_OK) {
        code = caslock_acquire(caslock_client_locker(client), "consumer", NULL, &lock, &message);
    }
    if (code == CASLOCK_OK) {
        printf("holding %s\n", caslock_lock_name(lock));
    } else {
        printf("%s: %s\n", caslock_code_name(code), message);
    }
    caslock_string_free(message);
    caslock_lock_free(lock);
    caslock_client_free(client);
    return 0;
}
