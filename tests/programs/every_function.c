/* Uses all of the headers, as C and as C++. With plugin.c it makes 1 call of each of two ops. */
#include <opstat/adapter.h>

opstat_op plugin_define(void);
void plugin_begin(opstat_op op);

int main(void) {
  const opstat_op op = opstat_define("stem/conv1", "Conv2D");
  const struct opstat_least_work work = {2, 4, 0, 8, 0, OPSTAT_MULTIPLIES_F32};
  opstat_call call = 0;
  opstat_detail(op, "Input 0", "f32[1,3,224,224]");
  opstat_work(op, 236027904, 3851008);
  opstat_set_work(opstat_shaped(op, "f32[2]"), &work);
  opstat_phase("decode");
  opstat_request(opstat_in_phase() ? "id" : "");
  opstat_tokens(1);
  opstat_inference_tokens(1);
  opstat_set_marked_pool(0);
  opstat_expect_unmarked_workers();
  opstat_iteration_begin();
  opstat_begin(opstat_shaped(op, "f32[1]"));
  call = opstat_current();
  opstat_help_begin(call);
  opstat_help_end(call);
  opstat_runtime("runtime", "1");
  opstat_note("A note.");
  opstat_set_role(op, OPSTAT_LAYER);
  opstat_inference_begin(0);
  plugin_begin(plugin_define());
  opstat_wait_begin();
  opstat_wait_end();
  opstat_end_as(plugin_define());
  opstat_inference_end();
  opstat_span(0, 0, 0);
  opstat_help_op_begin(0);
  opstat_help_op_end(0);
  if (!opstat_in_call()) opstat_idle_begin();
  opstat_idle_end();
  opstat_end(op);
  opstat_iteration_end();
#ifdef __cplusplus
  OPSTAT_SCOPE("softmax");
  OPSTAT_SCOPE("softmax");
#endif
  return 0;
}
