/* A decode loop for several requests, captured once and replayed at every step.
 *
 * Between replays each launch gets its new position and its new slices. One request outgrows its
 * cache. From then on replays leave out that request's launches, and the other requests finish.
 */
#include <stdbool.h>

#include "example.h"

extern const char decode_source[];

enum { REQUESTS = 4, STEPS = 12, WIDTH = 32, VOCABULARY = 997 };
enum { SHORT_REQUEST = 2, SHORT_CACHE_ROWS = 5 };

#define TOKEN_BYTES sizeof(uint32_t)
#define ROW_BYTES (WIDTH * sizeof(uint32_t))

typedef struct request {
    uint32_t prompt;
    int cache_rows;
    gpurt_handle tokens, cache;
    uint32_t remember_node, choose_node;
} request;

typedef struct step_args {
    gpurt_arg remember[3], choose[4];
} step_args;

static gpurt_handle token_at(const request *r, int position) {
    return gpurt_slice(r->tokens, position * TOKEN_BYTES, TOKEN_BYTES);
}

static step_args args_at(const request *r, int position) {
    gpurt_handle row = gpurt_slice(r->cache, position * ROW_BYTES, ROW_BYTES);
    gpurt_handle rows_so_far = gpurt_slice(r->cache, 0, (position + 1) * ROW_BYTES);
    return (step_args){
        .remember = {gpurt_out(row), gpurt_in(token_at(r, position)), gpurt_i32(position)},
        .choose = {gpurt_out(token_at(r, position + 1)), gpurt_in(rows_so_far),
                   gpurt_i32(position + 1), gpurt_u32(VOCABULARY)},
    };
}

static request accept_request(gpurt_stream *stream, uint32_t prompt, int cache_rows) {
    request r = {
        .prompt = prompt,
        .cache_rows = cache_rows,
        .tokens = labelled_buffer(stream, "tokens", (STEPS + 1) * TOKEN_BYTES),
        .cache = labelled_buffer(stream, "cache", cache_rows * ROW_BYTES),
    };
    gpurt_write(stream, r.tokens, &prompt, sizeof prompt);
    return r;
}

static gpurt_graph *capture_step(gpurt_client *client, gpurt_stream *stream, request *requests) {
    gpurt_kernel *remember = kernel_from(client, decode_source, "remember");
    gpurt_kernel *choose = kernel_from(client, decode_source, "choose");
    gpurt_launch_desc block = gpurt_launch_1d(WIDTH, WIDTH);
    gpurt_graph *graph = NULL;

    must(gpurt_capture_begin(stream));
    for (request *r = requests; r < requests + REQUESTS; r++) {
        step_args args = args_at(r, 0);
        gpurt_launch(stream, remember, &block, args.remember, COUNT_OF(args.remember));
        must(gpurt_capture_get_last_node(stream, &r->remember_node));
        gpurt_launch(stream, choose, &block, args.choose, COUNT_OF(args.choose));
        must(gpurt_capture_get_last_node(stream, &r->choose_node));
    }
    must(gpurt_capture_end(stream, &graph));

    /* The graph keeps them for as long as it needs them. */
    gpurt_kernel_destroy(remember);
    gpurt_kernel_destroy(choose);
    return graph;
}

static void move_to(gpurt_graph *graph, const request *r, int position) {
    step_args args = args_at(r, position);
    gpurt_graph_set_args(graph, r->remember_node, 0, args.remember, COUNT_OF(args.remember));
    gpurt_graph_set_args(graph, r->choose_node, 0, args.choose, COUNT_OF(args.choose));
}

/* The request must have the tokens that plain C gives, as far as its cache went, and no more. */
static bool print_and_check(gpurt_stream *stream, const request *r) {
    uint32_t token = r->prompt, score = 0;
    int made = 0;
    printf("%3u ->", token);
    for (; made < STEPS; made++) {
        for (uint32_t column = 0; column < WIDTH; column++) score += (token + column) * (made + 1);
        if (gpurt_read(stream, token_at(r, made + 1), &token, sizeof token) != GPURT_OK) break;
        printf(" %3u", token);
        if (token != score % VOCABULARY) return false;
    }
    printf("\n");
    if (made < STEPS) printf("stopped, because %s\n", gpurt_error_message());
    return made == r->cache_rows;
}

int main(void) {
    gpurt_client *client = open_client();
    gpurt_stream *stream = NULL;
    must(gpurt_stream_create(client, NULL, &stream));
    request requests[REQUESTS];
    for (int i = 0; i < REQUESTS; i++) {
        requests[i] =
            accept_request(stream, 100 + i, i == SHORT_REQUEST ? SHORT_CACHE_ROWS : STEPS);
    }

    gpurt_graph *graph = capture_step(client, stream, requests);
    for (int position = 0; position < STEPS; position++) {
        for (int i = 0; i < REQUESTS; i++) move_to(graph, &requests[i], position);
        gpurt_graph_launch(stream, graph);
    }

    bool is_right = true;
    for (int i = 0; i < REQUESTS; i++) is_right &= print_and_check(stream, &requests[i]);
    gpurt_graph_destroy(graph);
    gpurt_stream_destroy(stream);
    gpurt_client_destroy(client);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
