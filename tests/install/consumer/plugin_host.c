/* Uses a plugin that holds the static library, on a thread that ends after the plugin is closed. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "consumer.h"

static void *use_plugin(void *values) {
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    if (plugin == NULL) return puts(dlerror()), NULL;
    __typeof__(&consumer_double) call = dlsym(plugin, "consumer_double");
    const char *problem = call(values);
    if (problem != NULL) puts(problem);
    dlclose(plugin);
    /* Its handlers for thread exit and fork must still be there. */
    return dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD);
}

int main(void) {
    float values[] = {1, 2, 3};
    pthread_t thread;
    void *still_loaded = NULL;
    if (pthread_create(&thread, NULL, use_plugin, values) == 0) pthread_join(thread, &still_loaded);
    return still_loaded == NULL || values[2] != 6;
}
