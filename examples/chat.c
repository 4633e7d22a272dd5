/* Prints a model's answer as it is written: chat MODEL QUESTION */
#include <myna.h>
#include <stdio.h>
#include <stdlib.h>

static void check(myna_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", myna_error_message(error));
  myna_error_free(error);
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 3) {
    fprintf(stderr, "usage: chat MODEL QUESTION\n");
    return 2;
  }
  myna_model* model;
  check(myna_load(arguments[1], NULL, &model));

  myna_options* options;
  check(myna_options_new(&options));
  check(myna_options_set_number(options, "temperature", 0));
  check(myna_options_set_number(options, "max_tokens", 100));

  const myna_message question = {.role = "user", .content = arguments[2]};
  myna_job* job;
  check(myna_chat(model, &question, 1, options, &job));
  const myna_event* event;
  do {
    check(myna_job_next(job, -1, &event));
    if (event->kind == MYNA_EVENT_TEXT) fwrite(event->text, 1, event->length, stdout);
    fflush(stdout);
  } while (event->kind != MYNA_EVENT_END);
  putchar('\n');

  myna_job_free(job);
  myna_options_free(options);
  myna_model_free(model);
  return 0;
}
