/* What only C can do wrong, and the layouts that programs already built rely on: MODEL */
#include <assert.h>
#include <myna.h>
#include <string.h>

_Static_assert(sizeof(myna_message) == 3 * sizeof(void*), "callers make arrays of these");
_Static_assert(offsetof(myna_event, length) == 16, "members are added only at the end");
_Static_assert(offsetof(myna_result, embedding) == 136, "members are added only at the end");

static void expect_refusal(myna_error* error, const char* text) {
  assert(myna_error_code(error) == MYNA_ERROR_INVALID_INPUT);
  assert(strstr(myna_error_message(error), text));
  myna_error_free(error);
}

int main(int count, char** arguments) {
  assert(count == 2);
  myna_options* options;
  myna_model* model;
  assert(!myna_options_new(&options) && !myna_options_set_number(options, "threads", 1));
  expect_refusal(myna_options_set_json(options, "stop", "[1,"), "the option 'stop'");
  expect_refusal(myna_load(NULL, options, &model), "'name' is NULL");
  assert(!myna_load(arguments[1], options, &model));

  myna_job* job = (myna_job*)model;
  expect_refusal(myna_generate(model, "a", 1, options, &job), "no option 'threads'");
  assert(job == NULL);
  expect_refusal(myna_generate(NULL, "a", 1, NULL, &job), "'model' is NULL");
  expect_refusal(myna_score(model, NULL, 2, NULL, &job), "'tokens' is NULL");
  expect_refusal(myna_generate(model, "a", 1, NULL, NULL), "'job' is NULL");

  assert(!myna_options_set_json(options, "threads", "null"));
  assert(!myna_options_set_number(options, "ignore_eos", 1));
  assert(!myna_options_set_text(options, "stop", "never written"));
  assert(!myna_generate(model, "<cue:forever>", 13, options, &job));
  myna_options_free(options);
  myna_model_free(model);

  const myna_result* result;
  const myna_event* event;
  assert(!myna_job_wait(job, 0, &result) && result == NULL);
  myna_job_cancel(job);
  assert(!myna_job_wait(job, -1, &result) && result->finish == MYNA_FINISH_CANCELLED);
  assert(result->text[result->text_length] == '\0');
  assert(!myna_job_next(job, 0, &event) && event->kind == MYNA_EVENT_END);
  myna_job_free(job);

  myna_job_free(NULL);
  myna_model_free(NULL);
  myna_error_free(NULL);
  return 0;
}
