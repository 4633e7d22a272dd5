/* myna: run language models inside your own program. docs/embedding.md lists the options.
 *
 * A function that can fail returns an error, which the caller frees, or NULL. Its outputs are then
 * NULL or 0. Each function that frees takes NULL too. Text is UTF-8, and the library keeps no
 * pointer that it is given.
 *
 * A program built against this header works with every later release. Those may add functions,
 * options, values of the enumerations, and members at the end of myna_event and myna_result.
 */
#ifndef MYNA_H
#define MYNA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define MYNA_API __attribute__((visibility("default")))
#else
#define MYNA_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* As "1.2.3". */
MYNA_API const char* myna_version(void);

/* ---- Errors ---- */

typedef struct myna_error myna_error;

enum {
  MYNA_ERROR_INVALID_INPUT = 1,
  MYNA_ERROR_NOT_FOUND = 2,
  MYNA_ERROR_UNSUPPORTED = 3,
  MYNA_ERROR_OUT_OF_MEMORY = 4,
  MYNA_ERROR_SYSTEM = 5,
  MYNA_ERROR_INTERNAL = 6,
  MYNA_ERROR_PROMPT_TOO_LONG = 7,
  MYNA_ERROR_BUSY = 8 /* Too many jobs are waiting. */
};

/* 0 and "" for NULL. */
MYNA_API int32_t myna_error_code(const myna_error* error);
MYNA_API const char* myna_error_message(const myna_error* error);
MYNA_API void myna_error_free(myna_error* error);

/* ---- Options ----
 * Values by name. A function that takes options refuses a name that it does not know, and NULL
 * gives it its defaults. */

typedef struct myna_options myna_options;

MYNA_API myna_error* myna_options_new(myna_options** options);
/* Also for whole numbers, and for switches as 0 or 1. */
MYNA_API myna_error* myna_options_set_number(myna_options* options, const char* name, double value);
MYNA_API myna_error* myna_options_set_text(myna_options* options, const char* name,
                                           const char* value);
/* A value of any kind. "null" restores the default. */
MYNA_API myna_error* myna_options_set_json(myna_options* options, const char* name,
                                           const char* value);
MYNA_API void myna_options_free(myna_options* options);

/* ---- Models ----
 * Any number of threads may use a model at once. */

typedef struct myna_model myna_model;
typedef int32_t myna_token;

/* `name` is a GGUF file, a Hugging Face folder, or a hub name, which is downloaded if need be. */
MYNA_API myna_error* myna_load(const char* name, const myna_options* options, myna_model** model);
/* Its jobs go on, and the memory is released with the last of them. */
MYNA_API void myna_model_free(myna_model* model);

/* The most tokens that a prompt and its reply can have together. */
MYNA_API int32_t myna_context_length(const myna_model* model);
MYNA_API int32_t myna_vocabulary_size(const myna_model* model);
/* 0 unless the model embeds. */
MYNA_API int32_t myna_embedding_width(const myna_model* model);

/* Give what these two return to myna_free. The text is also followed by a zero byte. */
MYNA_API myna_error* myna_tokenize(myna_model* model, const char* text, size_t length,
                                   const myna_options* options, myna_token** tokens, size_t* count);
MYNA_API myna_error* myna_detokenize(myna_model* model, const myna_token* tokens, size_t count,
                                     const myna_options* options, char** text, size_t* length);
MYNA_API void myna_free(void* memory);

/* ---- Jobs ----
 * Each of these five returns at once. A model computes its unfinished jobs together, so to run a
 * batch, start them all and then wait for each. */

typedef struct myna_job myna_job;

typedef struct myna_message {
  const char* role;    /* "system", "user", "assistant" or "tool" */
  const char* content; /* May be NULL. */
  const char* json; /* NULL, or an object of more fields in OpenAI's shape, such as tool_calls. */
} myna_message;

/* Continues a text. */
MYNA_API myna_error* myna_generate(myna_model* model, const char* text, size_t length,
                                   const myna_options* options, myna_job** job);
MYNA_API myna_error* myna_generate_from_tokens(myna_model* model, const myna_token* tokens,
                                               size_t count, const myna_options* options,
                                               myna_job** job);
/* Writes the assistant's next message. Names of special tokens in the messages stay text. */
MYNA_API myna_error* myna_chat(myna_model* model, const myna_message* messages, size_t count,
                               const myna_options* options, myna_job** job);
/* Gives each token but the first, with its log-probability after those before it. */
MYNA_API myna_error* myna_score(myna_model* model, const myna_token* tokens, size_t count,
                                const myna_options* options, myna_job** job);
MYNA_API myna_error* myna_embed(myna_model* model, const char* text, size_t length,
                                const myna_options* options, myna_job** job);

/* Skip an event of a kind that you do not know. */
enum {
  MYNA_EVENT_END = 1,       /* The last one, and the only one from then on. */
  MYNA_EVENT_TOKEN = 2,     /* A token was generated. Events with its text follow, now or later. */
  MYNA_EVENT_TEXT = 3,      /* `text` is more of the reply. */
  MYNA_EVENT_REASONING = 4, /* `text` is more of a chat's reasoning. */
  MYNA_EVENT_CALL = 5,      /* A tool call begins, and `text` is the tool's name. */
  MYNA_EVENT_ARGUMENTS = 6  /* `text` is more of that call's arguments, as JSON. */
};

/* Only the library makes these. Texts hold whole characters and are followed by a zero byte. */
typedef struct myna_event {
  int32_t kind;
  myna_token token;
  const char* text;
  size_t length;
} myna_event;

enum {
  MYNA_FINISH_COMPLETE = 1, /* The model ended its reply, or the job has none to write. */
  MYNA_FINISH_STOP = 2,     /* At one of the option `stop`. */
  MYNA_FINISH_MAX_TOKENS = 3,
  MYNA_FINISH_CONTEXT_FULL = 4,
  MYNA_FINISH_CANCELLED = 5
};

/* Only the library makes these. An array with no elements may be NULL. */
typedef struct myna_result {
  int32_t finish;
  int32_t prompt_tokens; /* The cached ones included. */
  int32_t cached_tokens;

  const char* text;
  size_t text_length;
  const char* reasoning;
  size_t reasoning_length;

  size_t call_count;
  const char* const* call_names;
  const char* const* call_arguments;

  size_t token_count;
  const myna_token* tokens;
  const float* logprobs; /* One for each token, with the option `logprobs` or from myna_score. */
  size_t top_count;      /* For each token, a row of this many of the likeliest, descending. */
  const myna_token* top_tokens;
  const float* top_logprobs;

  size_t embedding_rows; /* 1, or without pooling one for each token. */
  size_t embedding_width;
  const float* embedding;
} myna_result;

/* One thread at a time may call the next two on a job. Each gives NULL if `timeout_ms` passes
 * first; a negative one never does. If the job has failed, each returns its error. */

/* The event lasts until the next call of either. */
MYNA_API myna_error* myna_job_next(myna_job* job, int32_t timeout_ms, const myna_event** event);
/* Skips the events still unread. The result holds the whole reply, and lasts as long as the job. */
MYNA_API myna_error* myna_job_wait(myna_job* job, int32_t timeout_ms, const myna_result** result);

/* Any thread may call it. The job ends after the step in progress, with what it has so far. */
MYNA_API void myna_job_cancel(myna_job* job);
/* Also cancels it. */
MYNA_API void myna_job_free(myna_job* job);

#ifdef __cplusplus
}
#endif

#endif
